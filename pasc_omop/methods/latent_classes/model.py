"""The shared parameters of a fitted model: all that a site needs to place its patients."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd
from scipy.special import softmax

from pasc_omop.methods.arrays import Floats, Integers
from pasc_omop.methods.latent_classes.arrays import probability_of
from pasc_omop.methods.latent_classes.items import Item, Sparse
from pasc_omop.methods.latent_classes.likelihood import log_density
from pasc_omop.methods.latent_classes.recording import lowered

# The weight of each log share in a site's objective once the search has settled. It makes the
# shares unique and positive, and costs about this much log-likelihood for each absent class.
LEAST_BARRIER = 1e-8


@dataclass(frozen=True, eq=False)
class ClassModel:
    """Plain arrays, so `ClassModel(**model.arrays())` crosses any network."""

    parameters: Floats  # (classes, questions + covariates): angles, then standardised slopes
    shares: Floats  # (classes,), over all sites, for a patient with average covariates
    centre: Floats  # (covariates,)
    scale: Floats  # (covariates,)
    # With recording rates, what each site needs to find its own again: see `recording`.
    rate_terms: Floats | None = None  # (terms, questions)
    rate_cost: Floats | None = None  # (1,)
    prevalence: Floats | None = None  # (questions,), with rates and one class: see `rounding`

    def __post_init__(self) -> None:
        for name, values in self.arrays().items():
            frozen = np.array(values, dtype=float)
            frozen.flags.writeable = False
            object.__setattr__(self, name, frozen)

    def arrays(self) -> dict[str, Floats]:
        named = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: values for name, values in named.items() if values is not None}

    @property
    def classes(self) -> int:
        return len(self.parameters)

    @property
    def angles(self) -> Floats:
        return self.parameters[:, : self.parameters.shape[1] - len(self.centre)]

    @property
    def probabilities(self) -> Floats:
        """P(yes | class) where everything is recorded: (classes, questions)."""
        return probability_of(self.angles)

    @property
    def slopes(self) -> Floats:
        """The log odds of each class for one unit of each covariate: (classes, covariates)."""
        return self.parameters[:, self.angles.shape[1] :] / self.scale

    def intercepts(self, shares: Floats) -> Floats:
        """Turn shares at the average covariates into log odds against class 1 at zero."""
        logs = np.log(shares) - self.slopes @ self.centre
        return logs - logs[..., :1]

    def posterior(
        self,
        yes: Sparse,
        unasked: Sparse,
        covariates: Floats,
        sites: tuple[Integers, Sequence[Hashable]],
        intercepts: pd.DataFrame,
        rates: pd.DataFrame,
        items: Sequence[Item],
    ) -> Floats:
        """Return P(class | row) as (rows, classes), given each site's intercepts and rates.

        `sites` has each row's code and the codes' names. Where the site is unknown or the code is
        -1, the network's shares hold and everything is recorded.
        """
        codes, names = sites
        places = np.append(intercepts.index.get_indexer(pd.Index(names)), -1)[codes]
        density = log_density(yes, unasked, self.angles[None])[0].T
        by_question = rates.to_numpy(float).repeat([item.n_questions for item in items], axis=1)
        for place, own in enumerate(by_question):
            if (own < 1).any():
                rows, angles = np.flatnonzero(places == place), lowered(self.angles, own)
                density[rows] = log_density(yes[rows], unasked[rows], angles[None])[0].T
        table = np.vstack([intercepts.to_numpy(float), self.intercepts(self.shares)])
        posterior: Floats = softmax(density + covariates @ self.slopes.T + table[places], axis=1)
        return posterior
