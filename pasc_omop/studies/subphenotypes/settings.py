"""The subphenotype study's settings."""

from datetime import date
from typing import Annotated, Literal

from pydantic import Field

from pasc_omop.options import Options
from pasc_omop.studies.subphenotypes.variables import COVARIATES

Classes = Annotated[int, Field(ge=1, le=12)]


class SubphenotypeSettings(Options):
    #: By default the one of `candidates` with the lowest BIC.
    classes: Classes | None = None
    candidates: tuple[Classes, ...] = Field((1, 2, 3, 4, 5, 6), min_length=1)
    #: What may predict a child's class, beside their site.
    covariates: tuple[Literal[*COVARIATES], ...] = ()  # type: ignore[valid-type]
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
