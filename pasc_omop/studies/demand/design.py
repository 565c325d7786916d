"""The covariates and outcomes that every site and the coordinator derive from the plan."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd

from pasc_omop.analyses.labels import AGE_GROUPS, ETHNIC_GROUPS
from pasc_omop.analyses.plan import Plan
from pasc_omop.errors import InputError
from pasc_omop.methods.arrays import Integers
from pasc_omop.methods.transfer import TransferPlan
from pasc_omop.studies.demand.settings import VISIT_OUTCOMES, DemandSettings
from pasc_omop.studies.demand.variables import (
    CHRONIC_VISITS,
    CONDITION_COUNT,
    EARLIER_USE,
    Variable,
    levels_of,
)


@dataclass(frozen=True)
class Design:
    plan: Plan
    settings: DemandSettings

    @classmethod
    def of(cls, plan: Plan) -> "Design":
        return cls(plan, DemandSettings.parse(plan.settings))

    @property
    def conditions(self) -> list[str]:
        return self.plan.code_groups["chronic"].names

    @property
    def of_interest(self) -> list[str]:
        return [*VISIT_OUTCOMES, *self.plan.code_groups["outcome"].names]

    @property
    def outcomes(self) -> list[str]:
        return [*self.of_interest, *self.plan.code_groups["control"].names]

    @property
    def target(self) -> str:
        sites, target = self.plan.sites, self.settings.target
        if target and target not in sites:
            raise InputError(f"The target {target!r} is no site. Choose one of {', '.join(sites)}.")
        return target or sites[0]

    @property
    def period_starts(self) -> list[date]:
        """The quarters after the first entry period, which is at least 90 days long."""
        quarters = pd.date_range(self.settings.start + timedelta(90), self.settings.end, freq="QS")
        return [quarter.date() for quarter in quarters]

    @property
    def covariates(self) -> list[Variable]:
        """Those that all classes share."""
        periods = [f"From {day:%Y-%m}" for day in (self.settings.start, *self.period_starts)]
        return [
            Variable("age_group", "Age", AGE_GROUPS),
            Variable("sex", "Sex", ("Male or unknown", "Female")),
            Variable("ethnic_group", "Race", ETHNIC_GROUPS),
            Variable("obesity", "Obesity", ("No", "Yes", "Not measured")),
            Variable("test_location", "Tested as", ("Outpatient", "Emergency", "Inpatient")),
            Variable(
                "entry_period", "Entry", periods, "people.cohort_start_date", self.period_starts
            ),
            CHRONIC_VISITS,
            *([CONDITION_COUNT] if self.condition_covariates else []),
            *(EARLIER_USE if self.settings.earlier_use else ()),
        ]

    @property
    def condition_covariates(self) -> list[Variable]:
        """Each stands for another chronic condition in each class: see `adjusted_conditions`."""
        count = min(self.settings.adjusted_conditions, len(self.conditions))
        return [Variable(f"condition_{n}", "Condition", ("", str(n))) for n in range(count)]

    def adjusted_conditions(self, prevalence: pd.DataFrame) -> Integers:
        """Return the conditions that vary most within each class, as (classes, places in the list).

        The paper adjusts for all of them, but most are too rare for one class at one hospital.
        """
        shares = prevalence.loc[self.conditions].to_numpy(float).T
        # Rounded, so that the last digits of a masked sum do not break a tie.
        order = np.argsort(-(shares * (1 - shares)).round(4), axis=1, kind="stable")
        return order[:, : len(self.condition_covariates)]

    @property
    def compared_levels(self) -> list[tuple[Variable, int, str]]:
        """The columns of the models: every level but each covariate's first."""
        levels = levels_of([*self.covariates, *self.condition_covariates])
        return [(variable, level, name) for variable, level, name in levels if level > 0]

    def require_as_strict(self, own: DemandSettings) -> None:
        if own.least_events > self.settings.least_events:
            raise InputError(
                f"This site's least_events is {own.least_events}, and the plan's is lower. It "
                "changes the estimates, so have the coordinator put it in a new plan."
            )

    def transfer_plan(self, least_count: int) -> TransferPlan:
        compared = self.compared_levels
        return TransferPlan(
            sites=self.plan.sites,
            classes=range(1, self.settings.classes + 1),
            covariates=[f"{variable.heading}: {name}" for variable, _, name in compared],
            factors=[variable.column for variable, *_ in compared],
            outcomes=self.outcomes,
            detailed=len(self.of_interest),
            least_count=least_count,
            least_events=self.settings.least_events,
            overlapping_arms=self.settings.comparators == "first_negative",
        )
