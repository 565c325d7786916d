"""The variables that are counted or dated in SQL and then cut into levels, and those only shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise


@dataclass(frozen=True)
class Variable:
    """A column of the member table, whose values number its `levels` from 0."""

    column: str
    heading: str
    levels: Sequence[str]
    #: If it is cut from a count or a date: that value in demand/member.sql, and the first value of
    #: each level but the lowest.
    value: str = ""
    edges: Sequence[int | date] = ()


def _count(column: str, heading: str, value: str, firsts: Sequence[int]) -> Variable:
    """Declare a count by the first value of each of its levels."""
    levels = [f"{a} to {b - 1}" if b - a > 1 else str(a) for a, b in pairwise(firsts)]
    return Variable(column, heading, [*levels, f"{firsts[-1]} or more"], value, firsts[1:])


#: Days with a chronic diagnosis in three years, shown by the year as in the paper's Table 1.
CHRONIC_VISITS = Variable(
    "chronic_visits",
    "Chronic visits a year",
    ("Under 1", "1", "2 to 3", "4 or more"),
    "history.chronic_days",
    (3, 6, 12),
)
CONDITION_COUNT = _count("conditions", "Chronic conditions", "history.conditions", (1, 2, 3, 5))
#: A comparator's index date is their first test, and an infected child's is any test, so the
#: infected have been to hospital more. Coarser levels leave part of that as bias.
EARLIER_USE = (
    _count(
        "earlier_emergency",
        "Emergency visits in the 3 years before",
        "care.earlier_emergency",
        (0, 1, 2, 3, 5, 8),
    ),
    _count(
        "earlier_inpatient",
        "Admissions in the 3 years before",
        "care.earlier_inpatient",
        (0, 1, 2, 4),
    ),
)
#: These follow the index date, so they are described and never adjusted for.
DESCRIBED = (
    Variable("severity", "Acute illness", ("Asymptomatic", "Mild", "Moderate", "Severe")),
    Variable("follow_up", "Follow-up", ("Complete", "Ended by death", "Ended by leaving")),
    Variable("covid_visit", "In hospital for a later infection", ("No", "Yes")),
)


def levels_of(variables: Sequence[Variable]) -> list[tuple[Variable, int, str]]:
    """Return every level of every variable, with its number and its name."""
    return [(each, level, name) for each in variables for level, name in enumerate(each.levels)]
