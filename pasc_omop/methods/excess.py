"""The score from which windows after infection outnumber those from before COVID-19 existed.

The excess at a score is 1 - (its share of historical windows) / (its share of study windows):
the part of the study windows with that score which other illnesses do not explain.
It needs no label.
"""

import numpy as np

from pasc_omop.methods.arrays import Integers

#: The fit uses the scores that this share of historical windows reach.
_TAIL = 0.06
#: Scores that fewer historical windows reach are too rare to be told apart.
_TOP = 0.003
#: Fewer study windows than this, which is about ten people's, are too few to rest a threshold on.
_LEAST_WINDOWS = 30


def excess_threshold(study: Integers, historical: Integers, excess: float) -> int | None:
    """Return the first bin of scores with at least that excess, or None if there is none.

    Both arrays count windows in the same rising bins. Their ratio is smoothed by a logistic
    regression on how rare a score was historically, so the threshold is steady from fit to fit.
    """
    # Only training needs scikit-learn, which is slow to import.
    from sklearn.linear_model import LogisticRegression

    reached = (historical[::-1].cumsum()[::-1] - historical / 2) / historical.sum()
    bins = np.flatnonzero(reached <= _TAIL)
    if study[bins].sum() < _LEAST_WINDOWS:
        return None
    rarity = -np.log(np.maximum(reached[bins], _TOP))[:, None]
    # Half a window at either end keeps the fit finite where history has no such scores at all.
    ends = np.isin(bins, bins[[0, -1]]) / 2
    fitted = LogisticRegression(C=1e6).fit(
        np.vstack([rarity, rarity]),
        np.repeat([0, 1], len(bins)),
        np.concatenate([historical[bins] + ends, study[bins]]),
    )
    ratio = np.exp(fitted.decision_function(rarity)) * historical.sum() / study.sum()
    enough = bins[1 - 1 / ratio >= excess]
    if not len(enough) or enough[-1] != bins[-1] or study[enough].sum() < _LEAST_WINDOWS:
        return None
    return int(enough[0])
