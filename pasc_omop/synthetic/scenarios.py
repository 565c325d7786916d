"""Named ways in which a simulated hospital is less kind to a study than the usual one."""

from collections.abc import Iterable
from enum import StrEnum, auto

from pasc_omop.errors import InputError, did_you_mean


class Scenario(StrEnum):
    """Any of these can be combined. docs/simulator.md says what each plants."""

    # The calendar
    NEW_CODE = auto()
    DRIFT = auto()
    LOCKDOWN = auto()
    LATER_YEARS = auto()
    # The phenotypes
    ALIKE_CASES = auto()
    NO_LONG_COVID = auto()
    RARE_CASES = auto()
    # MIS-C
    FEWER_TESTS = auto()
    NO_TESTS = auto()
    ONE_CLASS = auto()
    # Demand
    CHILDRENS_HOSPITAL = auto()
    TESTS_AT_VISITS = auto()
    INFECTION_AT_TESTS = auto()
    FREQUENT_USERS = auto()
    NO_EFFECT = auto()
    ILLNESS_DEATHS = auto()
    CHRONIC_SEQUELAE = auto()


def scenarios_named(names: str | Iterable[str]) -> frozenset[Scenario]:
    """Return the scenarios of some names, which may have commas between them."""
    text = names if isinstance(names, str) else ",".join(names)
    wanted = text.lower().replace("-", "_").replace(",", " ").split()
    known = [scenario.value for scenario in Scenario]
    for name in wanted:
        if name not in known:
            raise InputError(
                f"There is no scenario {name!r}.{did_you_mean(name, known)} Choose from "
                f"{', '.join(known)}."
            )
    return frozenset(map(Scenario, wanted))
