"""The subphenotype study's settings and variables."""

from datetime import date
from typing import Annotated, Literal

from pydantic import Field

from pasc_omop.analyses.labels import AGE_GROUPS, ETHNIC_GROUPS
from pasc_omop.clinical.settings import LABORATORY_TESTS, ORGAN_SYSTEMS, TREATMENTS
from pasc_omop.options import Options

Classes = Annotated[int, Field(ge=1, le=12)]


class SubphenotypeSettings(Options):
    #: By default the one of `candidates` with the lowest BIC.
    classes: Classes | None = None
    candidates: tuple[Classes, ...] = Field((1, 2, 3, 4, 5, 6), min_length=1)
    #: What may predict a child's class, beside their site.
    covariates: tuple[Literal["age", "female", "chronic", "obese"], ...] = ()
    #: Let a site record some indicators less than the others do, if BIC favours that. The paper's
    #: model has no such rates.
    recording_rates: bool = True
    #: Leave out of a share in the profile the children for whom it could not have been recorded,
    #: such as those without the test. The paper counts them as not having it.
    profile_among_measured: bool = True
    acute_classes: Classes = 3
    max_rounds: int = Field(500, ge=4, le=10_000)
    start: date = date(2020, 3, 1)
    #: When M35.81 came into use, and M35.8 and M35.89 stop counting.
    specific_code_from: date = date(2021, 1, 1)
    under_age: int = Field(21, ge=1, le=120)
    exposure_days: int = Field(42, ge=7, le=365)
    acute_days_before: int = Field(7, ge=0, le=7)
    acute_days_after: int = Field(28, ge=0, le=365)
    #: These four are the CSTE/CDC case definition's: per microlitre, in percent, and in mg/L.
    platelets_below: float = Field(150_000, gt=0)
    lymphocytes_below: float = Field(1000, gt=0)
    ejection_fraction_below: float = Field(55, gt=0)
    crp_from: float = Field(30, gt=0)


_ABNORMAL = {
    "cardiac": ("troponin", "bnp", "ejection_fraction"),
    "gastrointestinal": ("alt",),
    "haematological": ("platelets", "lymphocytes", "d_dimer"),
    "renal": ("creatinine",),
}
#: Each 0/1 column of the member table that comes from findings, with the findings that set it.
FLAGS: dict[str, tuple[str, ...]] = {
    "infection": ("infection",),
    "exposure": ("covid_exposure",),
    **{system: (system, *_ABNORMAL.get(system, ())) for system in ORGAN_SYSTEMS},
    **{name: (name,) for name in ("icu", "chronic", "obese", *LABORATORY_TESTS, *TREATMENTS)},
}
INDICATORS = {
    "infection": "SARS-CoV-2 infection",
    "exposure": "SARS-CoV-2 exposure",
    **{system: system.capitalize() for system in ORGAN_SYSTEMS},
}
_BY_DIAGNOSIS = ("exposure", *(system for system in ORGAN_SYSTEMS if system not in _ABNORMAL))
#: Indicators that one habit lowers together, so that a small site can show it with one rate.
RECORDED_TOGETHER = (
    # Fewer tests.
    tuple(_ABNORMAL),
    # No reference ranges. The blood counts have fixed limits.
    tuple(system for system in _ABNORMAL if system != "haematological"),
    # Fewer diagnoses: where no result can make up for them, and everywhere.
    _BY_DIAGNOSIS,
    (*_BY_DIAGNOSIS, *_ABNORMAL),
)
#: The characteristics of the profile, by heading.
PROFILE = {
    "Age": {f"age_group_{level}": name for level, name in enumerate(AGE_GROUPS)},
    "Sex": {"female": "Female"},
    "Race": {f"ethnic_group_{level}": name for level, name in enumerate(ETHNIC_GROUPS)},
    "Course": {"icu": "Intensive care", "died": "Died in hospital"},
    "History": {"chronic": "A chronic condition", "obese": "Obesity"},
    "Results": {
        "troponin": "High troponin",
        "bnp": "High BNP",
        "d_dimer": "High D-dimer",
        "ejection_fraction": "Low ejection fraction",
        "platelets": "Low platelets",
        "lymphocytes": "Low lymphocytes",
        "creatinine": "High creatinine",
        "alt": "High ALT",
        "crp": "High CRP",
        "ferritin": "High ferritin",
    },
    "Drugs": {name: name.capitalize() for name in TREATMENTS},
}
PROFILE_COLUMNS = [column for columns in PROFILE.values() for column in columns]
#: For each characteristic that a site may not measure, the 0/1 column that says it was measured.
MEASURED_BY = {
    **{test: f"tested_{test}" for test in LABORATORY_TESTS},
    **dict.fromkeys(TREATMENTS, "site_has_drugs"),
    "icu": "site_has_units",
}
_TEST_NAMES = {test: name.split(maxsplit=1)[1] for test, name in PROFILE["Results"].items()}
#: The names of those columns, for readers.
MEASUREMENTS = {
    **{MEASURED_BY[test]: name[0].upper() + name[1:] for test, name in _TEST_NAMES.items()},
    "site_has_drugs": "Drugs",
    "site_has_units": "Intensive care",
}
