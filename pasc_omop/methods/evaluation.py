"""How well scores separate cases from controls, with 95% intervals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: The normal quantile of a two-sided 95% interval.
Z_95 = 1.959963984540054

Scores = NDArray[np.float64]


@dataclass(frozen=True)
class Interval:
    """An estimate with its 95% limits."""

    estimate: float
    lower: float
    upper: float


def _placements(scores: Scores, others: Scores) -> Scores:
    """Return the share of `others` below each score, a tie counting half."""
    ordered = np.sort(others)
    below = np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")
    return below / (2 * len(others))


def auroc(cases: Scores, controls: Scores) -> Interval:
    """Return the area under the ROC curve, with DeLong's interval taken on the logit scale.

    All three are NaN without two cases and two controls.
    """
    if min(len(cases), len(controls)) < 2:
        return Interval(np.nan, np.nan, np.nan)
    of_cases, of_controls = _placements(cases, controls), _placements(controls, cases)
    area = float(of_cases.mean())
    if area in (0, 1):
        # DeLong's variance is zero here, so treat the smaller group as so many successes.
        pairs = min(len(cases), len(controls))
        lower, upper = wilson(area * pairs, pairs)
        return Interval(area, float(lower), float(upper))
    variance = of_cases.var(ddof=1) / len(cases) + of_controls.var(ddof=1) / len(controls)
    stretch = np.exp(Z_95 * np.sqrt(variance) / (area * (1 - area)))
    odds = area / (1 - area)
    return Interval(area, float(odds / (odds + stretch)), float(odds / (odds + 1 / stretch)))


def count_at_or_above(scores: Scores, thresholds: Scores) -> NDArray[np.intp]:
    return len(scores) - np.searchsorted(np.sort(scores), thresholds, "left")


def aupr(cases: Scores, controls: Scores) -> float:
    """Return the area under the precision-recall curve, as average precision. NaN without cases."""
    if len(cases) == 0:
        return np.nan
    detected = count_at_or_above(cases, cases)
    return float(np.mean(detected / (detected + count_at_or_above(controls, cases))))


def youden_threshold(cases: Scores, controls: Scores) -> float:
    """Return the threshold that most exceeds the false-alarm rate with the detection rate.

    It is a whole number of thousandths, so it is not any one person's score. Of equally good
    thresholds, the middle one is taken.
    """
    grid = np.arange(1, 1000) / 1000
    # Both rates times both group sizes: whole numbers, so that ties are exact.
    detected = count_at_or_above(cases, grid) * len(controls)
    gain = detected - count_at_or_above(controls, grid) * len(cases)
    best = grid[gain == gain.max()]
    return float(best[len(best) // 2])


def wilson(successes: Any, trials: Any) -> tuple[Any, Any]:
    """Return the ends of Wilson's interval for a share, for numbers, arrays or columns alike."""
    centre = successes + Z_95**2 / 2
    spread = Z_95 * (successes * (trials - successes) / trials + Z_95**2 / 4) ** 0.5
    return (centre - spread) / (trials + Z_95**2), (centre + spread) / (trials + Z_95**2)
