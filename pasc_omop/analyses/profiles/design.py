"""What a study gives in order to have a cohort's classes found and profiled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pasc_omop.analyses.classes import ClassDesign
from pasc_omop.analyses.variables import Variable


@dataclass(frozen=True)
class ProfileDesign:
    sites: Sequence[str]
    main: ClassDesign
    #: Its indicators are among the main cohort's, and their classes are compared on them.
    compared: ClassDesign
    #: What the tables call each cohort, by its key.
    short_names: Mapping[str, str]
    #: What describes the main cohort's classes.
    profile: Sequence[Variable]
    #: The `measured` flags of the profile, in the order in which they are shown.
    measurements: Sequence[Variable]
    #: Whether a share in the profile is among those in whom it was measured.
    among_measured: bool
    #: The result table for each patient's class.
    result_table: str

    @property
    def by_cohort(self) -> dict[str, ClassDesign]:
        return {each.cohort.key: each for each in (self.main, self.compared)}
