"""The adult model: what another site needs in order to build the same features and score them."""

from typing import ClassVar

from pydantic import BaseModel, Field

from pasc_omop.clinical.settings import ConceptId
from pasc_omop.studies.adult.features import Layout
from pasc_omop.studies.adult.settings import Definition
from pasc_omop.studies.model_folder import Manifest, Model


class Feature(BaseModel):
    concept_id: ConceptId
    concept_name: str


class AdultManifest(Manifest):
    study: ClassVar[str] = "adult"
    threshold: float = Field(gt=0, lt=1)
    definition: Definition
    #: The share of the training site's windows that had any concept feature.
    filled_share: float = Field(ge=0, le=1)
    features: list[Feature]
    #: Every concept that others roll up to. Those that are not features stop their descendants
    #: from reaching a feature further up, as they did in training.
    roll_up_targets: list[ConceptId]
    #: VOCABULARY:CODE of each local id among the targets.
    local_codes: dict[int, str]

    @property
    def layout(self) -> Layout:
        return Layout([feature.concept_id for feature in self.features])

    def columns(self) -> list[str]:
        return self.layout.columns


AdultModel = Model[AdultManifest]
