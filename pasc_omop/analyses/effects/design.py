"""What a study gives in order to have effects estimated, and the models' columns that follow."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pasc_omop.analyses.classes import MODEL, ClassDesign
from pasc_omop.analyses.variables import Level, Variable, flag, levels_of
from pasc_omop.methods.arrays import Integers
from pasc_omop.methods.transfer import TransferPlan

#: The array of a request that says which conditions each class is adjusted for.
ADJUSTED = f"{MODEL}adjusted_conditions"


@dataclass(frozen=True)
class EffectDesign:
    sites: Sequence[str]
    #: The site whose answer is the headline.
    target: str
    #: The classes of both arms together: a fixed number, of conditions given as groups of codes.
    strata: ClassDesign
    #: Its two levels name the comparator and the exposed cohort.
    exposure: Variable
    #: Whether someone may be in both.
    overlapping_arms: bool
    #: Those that all classes share.
    covariates: Sequence[Variable]
    #: How many of each class's own conditions are covariates too.
    adjusted: int
    #: Shown in Table 1, and never adjusted for.
    described: Sequence[Variable]
    outcomes: Sequence[Variable]
    #: Outcomes that the exposure should not cause.
    negative_controls: Sequence[Variable]
    least_events: int
    least_expected_events: float
    calibration: str
    #: The result table for each patient's class.
    result_table: str

    @property
    def class_ids(self) -> range:
        assert isinstance(self.strata.classes, int)
        return range(1, self.strata.classes + 1)

    @property
    def conditions(self) -> list[str]:
        return list(self.strata.labels)

    @property
    def all_outcomes(self) -> list[Variable]:
        return [*self.outcomes, *self.negative_controls]

    @property
    def condition_covariates(self) -> list[Variable]:
        """Each stands for another condition in each class: see `adjusted_conditions`."""
        count = min(self.adjusted, len(self.conditions))
        return [flag(f"condition_{n}", str(n), "", "Condition") for n in range(count)]

    def adjusted_conditions(self, prevalence: pd.DataFrame) -> Integers:
        """Return the conditions that vary most within each class, as (classes, places in the list).

        The paper adjusts for all of them, but most are too rare for one class at one hospital.
        """
        shares = prevalence.loc[self.conditions].to_numpy(float).T
        # Rounded, so that the last digits of a masked sum do not break a tie.
        order = np.argsort(-(shares * (1 - shares)).round(4), axis=1, kind="stable")
        return order[:, : len(self.condition_covariates)]

    @property
    def compared_levels(self) -> list[Level]:
        """The columns of the models: every level but each covariate's first."""
        levels = levels_of([*self.covariates, *self.condition_covariates])
        return [level for level in levels if level.number > 0]

    def transfer_plan(self, least_count: int) -> TransferPlan:
        compared = self.compared_levels
        return TransferPlan(
            sites=self.sites,
            classes=self.class_ids,
            covariates=[f"{level.variable.heading}: {level.name}" for level in compared],
            factors=[level.variable.column for level in compared],
            outcomes=[outcome.name for outcome in self.all_outcomes],
            detailed=len(self.outcomes),
            least_count=least_count,
            least_events=self.least_events,
            overlapping_arms=self.overlapping_arms,
        )
