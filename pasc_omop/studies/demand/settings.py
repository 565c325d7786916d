"""The demand study's settings."""

from datetime import date
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from pasc_omop.clinical.code_groups import CodeGroups, read_code_groups, shipped_groups
from pasc_omop.errors import InputError
from pasc_omop.options import FilePath, Options

VISIT_OUTCOMES = ("inpatient", "emergency")
MAX_OUTCOMES = 120


class DemandSettings(Options):
    classes: int = Field(4, ge=1, le=12)
    #: The hospital that the report opens with. By default the first.
    target: str | None = None
    start: date = Field(date(2020, 3, 1), ge=date(2020, 1, 1))
    end: date = Field(date(2021, 12, 25), le=date(2030, 1, 1))
    under_age: int = Field(21, ge=1, le=120)
    #: A comparator's index date is their first negative test, with no infection before it. With
    #: "first_test" they cannot join the infected later. The paper's is a "random_negative" test of
    #: a child who is never infected.
    comparators: Literal["first_negative", "first_test", "random_negative"] = "first_negative"
    #: Whether MIS-C or Long COVID can give the index date, as in the paper.
    sequela_entry: bool = False
    #: How long before MIS-C or Long COVID the infection is taken to have been.
    sequela_days: int = Field(28, ge=0, le=365)
    first_outcome_day: int = Field(28, ge=1, le=1000)
    last_outcome_day: int = Field(179, ge=1, le=1000)
    #: Whether to keep only children who are alive and observed to the last of those days.
    complete_follow_up: bool = False
    #: Whether a visit for a later infection is an outcome.
    count_covid_visits: bool = False
    #: Whether to adjust for earlier emergency visits and admissions, which the paper does not.
    earlier_use: bool = True
    #: How many of each class's chronic conditions to adjust for, with their number. 0 for neither.
    adjusted_conditions: int = Field(6, ge=0, le=100)
    #: How the negative controls give the bias: by their summed events, or by `fit_null`.
    calibration: Literal["pooled", "empirical_null"] = "pooled"
    #: Withhold a ratio if an arm would have fewer events than this without any effect.
    least_expected_events: float = Field(5, ge=0, le=1000)
    #: Tables of codes: outcomes beside the two visits, and negative controls in place of ours.
    outcomes: FilePath | None = None
    negative_controls: FilePath | None = None
    #: Withhold an outcome with fewer events than this in an arm. That biases what is left.
    least_events: int = Field(1, ge=1)
    #: Every round may be a day's wait for a network. The effects take two; the classes the rest.
    max_rounds: int = Field(15, ge=5, le=10_000)
    #: The classes are settled when a step promises less log-likelihood than this.
    tolerance: float = Field(1, ge=1e-8, le=100)
    starts: int = Field(10, ge=1, le=100)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.start > self.end or self.first_outcome_day > self.last_outcome_day:
            raise ValueError("start is after end, or first_outcome_day after last_outcome_day.")
        return self

    def planned(self) -> tuple[dict[str, Any], dict[str, CodeGroups]]:
        """Return the settings without their files, and the tables that those files hold."""
        controls = shipped_groups("negative_controls")
        if self.negative_controls:
            controls = read_code_groups(self.negative_controls)
        own = read_code_groups(self.outcomes) if self.outcomes else CodeGroups({})
        names = [*VISIT_OUTCOMES, *own.names, *controls.names]
        if len(set(names)) < len(names) or len(names) > MAX_OUTCOMES:
            raise InputError(
                f"Outcomes and negative controls need names of their own, other than inpatient and "
                f"emergency, and there may be {MAX_OUTCOMES} in all. Rename or drop some."
            )
        groups = {"outcome": own, "control": controls, "severity": shipped_groups("severity")}
        return self.model_dump(mode="json", exclude={"outcomes", "negative_controls"}), groups
