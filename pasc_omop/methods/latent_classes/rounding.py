"""A site's counts as small-cell suppression would release them, for one class with rates.

That model's sums are so simple that the coordinator could solve them for the counts of a site that
takes a recording rate. So every site fits it to rounded counts. The exact ones enter only through
the number of patients and the log-likelihood without classes, whose totals the first round gave.
"""

import numpy as np
from scipy import sparse

from pasc_omop.methods.arrays import Floats
from pasc_omop.methods.latent_classes.patterns import Block, independence, make_blocks


def rounded_table(site: Block, prevalence: Floats, least_count: int) -> tuple[list[Block], float]:
    """Return a table with one site's rounded counts, and what to add to its log-likelihood.

    Each row answers a single question, which is all that one class can use. There is no table if
    the site is too small. The addition makes the log-likelihood comparable with the other models':
    the exact one without classes, less how far the rounded table falls short of its own.
    """
    counts = np.stack(site.margins).round(6)
    shown = counts >= least_count
    yes, asked = (counts + least_count // 2) // least_count * least_count * shown
    # A withheld count is what the network's `prevalence` predicts, up to the middle of its range.
    yes = np.where(shown[0], yes, np.minimum(asked * prevalence, least_count / 2))
    own = np.vstack([np.eye(len(yes))] * 2)
    table = make_blocks(
        yes=sparse.csr_array(np.eye(*own.shape)),
        unasked=sparse.csr_array(1 - own),
        covariates=np.zeros((len(own), site.covariates.shape[1])),
        counts=np.concatenate([yes, asked - yes]),
        site=np.repeat(site.sites, len(own)),
    )
    # Rounding alone makes the table fall short by about this much, which is no fault of the model.
    variance = (least_count**2 - 1) / 12
    binomial = np.maximum(asked * prevalence * (1 - prevalence), variance)
    noise = np.sum(shown[0] * variance / binomial) / 2
    return table, independence(*site.margins) - independence(yes, asked) + float(noise)
