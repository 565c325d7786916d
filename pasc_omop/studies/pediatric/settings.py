"""The pediatric study's settings. A default is the paper's unless its comment says otherwise."""

from datetime import date
from itertools import pairwise
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from pasc_omop.options import Options
from pasc_omop.phenotyping.settings import PhenotypeSettings

Domain = Literal["condition", "test", "procedure", "drug"]
DOMAINS: tuple[Domain, ...] = get_args(Domain)
Diagnosis = Literal["none", "pasc", "misc"]
DIAGNOSES: dict[Diagnosis, str] = {"none": "No PASC", "pasc": "PASC without MIS-C", "misc": "MIS-C"}

#: The size of the paper's cohort, from which its least counts are scaled.
PAPER_CHILDREN = 125_361

Day = Annotated[int, Field(ge=-1000, le=1000)]
Share = Annotated[float, Field(gt=0, le=1)]


class Definition(Options):
    """What a feature means. A model carries these, and scores with its own."""

    #: Days from the index date. A window holds its first edge and not its last.
    window_edges: tuple[Day, ...] = Field((-28, 0, 30, 60, 90, 180), min_length=2, max_length=9)
    #: The paper has both, but they can stand for when and where a code came into use.
    use_entry_month: bool = False
    use_site: bool = False
    #: The paper has it, but it depends on which panels and vital signs a hospital records.
    use_test_count: bool = False

    @model_validator(mode="after")
    def _edges_rise(self) -> Self:
        if any(low >= high for low, high in pairwise(self.window_edges)):
            raise ValueError("window_edges must rise, as in [-28, 0, 30, 60, 90, 180].")
        return self


class Grid(Options):
    """The values that the search tries. Ours, around the 150, 0.1 and 0.7 that the authors took."""

    trees: tuple[Annotated[int, Field(ge=1, le=10_000)], ...] = Field((75, 150), min_length=1)
    max_depth: tuple[Annotated[int, Field(ge=1, le=30)], ...] = Field((3, 6), min_length=1)
    learning_rate: tuple[Share, ...] = Field((0.1,), min_length=1)
    colsample_bytree: tuple[Share, ...] = Field((0.7,), min_length=1)


class PediatricSettings(PhenotypeSettings, Definition):
    start: date = Field(date(2021, 1, 1), ge=date(2020, 1, 1))
    under_age: int = Field(21, ge=1, le=120)
    later_visit_days: int = Field(2, ge=0)
    #: Ours. The paper's rule leaks the label, and serves only to replicate its evaluation.
    index_rule: Literal["first_test", "paper"] = "first_test"
    #: Ours. The paper learns from and counts children whose last window the data does not reach.
    keep_unfinished: bool = False

    #: Ours. The paper's is "counts": TreeScan's unconditional model, on occurrences of codes.
    scan: Literal["persons", "counts"] = "persons"
    scan_first_day: Day = 28
    scan_last_day: Day = 180
    follow_up_days: int = Field(90, ge=0)
    replicates: int = Field(999, ge=1, le=99_999)
    scan_p_value: Share = 0.01
    #: The shallowest level kept, where a root is at 1.
    condition_level: int = Field(5, ge=1)
    test_level: int = Field(4, ge=1)
    procedure_level: int = Field(3, ge=1)
    drug_level: int = Field(1, ge=1)
    #: The least count of a cut, in a cohort of the paper's size.
    condition_count: int = Field(500, ge=0)
    test_count: int = Field(10_000, ge=0)
    procedure_count: int = Field(400, ge=0)
    drug_count: int = Field(3000, ge=0)
    #: Ours, for each domain. The paper's largest had 189.
    most_cuts: int = Field(200, ge=1, le=300)

    threshold: float = Field(0.5, gt=0, lt=1)
    #: Ours, as are all that follow.
    search_folds: int = Field(3, ge=2, le=10)
    #: The search and the random forest draw at most this many children of each class.
    sample_per_class: int = Field(4000, ge=20)
    #: A class with fewer children is left out of the model.
    min_class_size: int = Field(30, ge=20)
    #: How many features are kept for each child and outcome.
    drivers: int = Field(5, ge=1, le=50)
    #: Children with a lower chance of any PASC get no drivers, unless they reach the threshold.
    drivers_from: float = Field(0.2, ge=0, le=1)
    grid: Grid = Grid()

    @model_validator(mode="after")
    def _scan_can_find(self) -> Self:
        if self.scan_first_day > self.scan_last_day:
            raise ValueError("scan_first_day is after scan_last_day. Put them in order.")
        if self.scan_p_value * (self.replicates + 1) <= 1:
            raise ValueError("No p-value can be under scan_p_value. Raise it, or replicates.")
        return self
