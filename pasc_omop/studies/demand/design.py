"""The covariates and outcomes that every site and the coordinator derive from the plan."""

from dataclasses import dataclass
from datetime import date, timedelta

import pandas as pd

from pasc_omop.analyses.labels import AGE_GROUPS, ETHNIC_GROUPS
from pasc_omop.analyses.plan import Plan
from pasc_omop.errors import InputError
from pasc_omop.methods.transfer import TransferPlan
from pasc_omop.studies.demand.settings import VISIT_OUTCOMES, DemandSettings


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
    def covariates(self) -> dict[str, tuple[str, tuple[str, ...]]]:
        """Each covariate's column, with its name for readers and its levels from 0."""
        periods = tuple(f"From {day:%Y-%m}" for day in (self.settings.start, *self.period_starts))
        return {
            "age_group": ("Age", AGE_GROUPS),
            "sex": ("Sex", ("Male or unknown", "Female")),
            "ethnic_group": ("Race", ETHNIC_GROUPS),
            "obesity": ("Obesity", ("No", "Yes", "Not measured")),
            "test_location": ("Tested as", ("Outpatient", "Emergency", "Inpatient")),
            "entry_period": ("Entry", periods),
            "chronic_visits": ("Chronic visits a year", ("Under 1", "1", "2 to 3", "4 or more")),
        }

    @property
    def levels(self) -> list[tuple[str, int, str, str]]:
        """Every level of every covariate: its column, its number, and both names."""
        return [
            (column, level, heading, name)
            for column, (heading, names) in self.covariates.items()
            for level, name in enumerate(names)
        ]

    def require_as_strict(self, own: DemandSettings) -> None:
        if own.least_events > self.settings.least_events:
            raise InputError(
                f"This site's least_events is {own.least_events}, and the plan's is lower. It "
                "changes the estimates, so have the coordinator put it in a new plan."
            )

    def transfer_plan(self, least_count: int) -> TransferPlan:
        compared = [level for level in self.levels if level[1] > 0]
        return TransferPlan(
            sites=self.plan.sites,
            classes=range(1, self.settings.classes + 1),
            covariates=[f"{heading}: {name}" for _, _, heading, name in compared],
            factors=[column for column, *_ in compared],
            outcomes=self.outcomes,
            detailed=len(self.of_interest),
            least_count=least_count,
            least_events=self.settings.least_events,
        )
