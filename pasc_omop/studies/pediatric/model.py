"""The pediatric model: what another site needs in order to build its features and score them."""

from collections.abc import Iterator
from typing import ClassVar, Literal

import numpy as np
import xgboost
from numpy.typing import NDArray
from pydantic import Field, field_validator

from pasc_omop.methods.boosting import Sparse, shap_values
from pasc_omop.studies.fold_models import FoldModels
from pasc_omop.studies.model_folder import Manifest, Model
from pasc_omop.studies.pediatric.features import Cut, Layout
from pasc_omop.studies.pediatric.settings import Definition, Diagnosis

#: Each child's SHAP values are dense, and there are thousands of them.
_EXPLAINED_AT_ONCE = 1000


class PediatricManifest(Manifest):
    study: ClassVar[str] = "pediatric"
    #: The booster's classes in order, "none" first. One that had too few children is absent.
    classes: list[Diagnosis] = Field(min_length=2, max_length=3)
    definition: Definition
    index_rule: Literal["first_test", "paper"]
    cuts: list[Cut]
    sites: list[str]
    #: The share of the training site's children with an event under any cut.
    filled_share: float = Field(ge=0, le=1)
    #: VOCABULARY:CODE of each local id among the cuts.
    local_codes: dict[int, str]

    @field_validator("definition", mode="before")
    @classmethod
    def _as_released(cls, definition: object) -> object:
        """Version 0.1.0 had no such setting, and always counted tests."""
        if isinstance(definition, dict):
            return {"use_test_count": True, **definition}
        return definition

    @property
    def layout(self) -> Layout:
        return Layout(self.definition, self.cuts, self.sites)

    def columns(self) -> list[str]:
        return self.layout.columns


PediatricModel = Model[PediatricManifest]
PediatricFolds = FoldModels[PediatricManifest]


def explained(
    booster: xgboost.Booster, inputs: Sparse
) -> Iterator[tuple[slice, NDArray[np.float32]]]:
    """Yield some rows and their SHAP values: (rows, outcomes, features), each against no PASC."""
    for first in range(0, inputs.shape[0], _EXPLAINED_AT_ONCE):
        rows = slice(first, first + _EXPLAINED_AT_ONCE)
        found = shap_values(booster, inputs[rows])
        yield rows, found.reshape(len(found), -1, inputs.shape[1])
