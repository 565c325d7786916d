"""The settings that every phenotype has."""

from pydantic import Field

from pasc_omop.options import Options


class PhenotypeSettings(Options):
    folds: int = Field(5, ge=2, le=20)
    #: Scoring stops if rows have a feature less than this part as often as in training.
    min_coverage: float = Field(0.25, ge=0, le=0.6)
