"""The adult model: what another site needs in order to build the same features and score them."""

from collections.abc import Iterable
from typing import ClassVar

import pandas as pd
from pydantic import BaseModel, Field

from pasc_omop.clinical.settings import ConceptId
from pasc_omop.studies.adult.estimates import Detection
from pasc_omop.studies.adult.features import Layout
from pasc_omop.studies.adult.flags import Thresholds
from pasc_omop.studies.adult.settings import Definition
from pasc_omop.studies.model_folder import Manifest, Model


class Feature(BaseModel):
    concept_id: ConceptId
    concept_name: str


def named_features(concept_ids: Iterable[int], named: pd.DataFrame) -> list[Feature]:
    names = named["concept_name"].dropna().to_dict()
    return [
        Feature(concept_id=id_, concept_name=names.get(id_, f"Concept {id_}"))
        for id_ in concept_ids
    ]


class AdultManifest(Manifest):
    study: ClassVar[str] = "adult"
    #: On a person's highest score, for the prevalence.
    threshold: float = Field(gt=0, lt=1)
    #: By time since infection. A model of format 1 has none, and flags by `threshold`.
    flag_thresholds: Thresholds | None = None
    #: At `threshold`, among the training site's coded people. For a site that has few of its own.
    detection: Detection | None = None
    definition: Definition
    #: The share of the training site's windows that had any concept feature.
    filled_share: float = Field(ge=0, le=1)
    features: list[Feature]
    #: The concepts that are no features because they came into use after the historical period.
    new_concepts: list[Feature] = Field(default_factory=list)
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
