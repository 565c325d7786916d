"""The adult model: what another site needs in order to build the same features and score them."""

from collections.abc import Sequence
from typing import ClassVar

import pandas as pd
from pydantic import BaseModel, Field

from pasc_omop.clinical.settings import ConceptId
from pasc_omop.phenotyping.local_concepts import names
from pasc_omop.phenotyping.model_folder import Manifest
from pasc_omop.studies.adult.estimates import Detection
from pasc_omop.studies.adult.features import WindowLayout
from pasc_omop.studies.adult.flags import Thresholds
from pasc_omop.studies.adult.settings import Definition, Flag


class Feature(BaseModel):
    concept_id: ConceptId
    concept_name: str


def named_features(concept_ids: Sequence[int], concepts: pd.DataFrame) -> list[Feature]:
    pairs = zip(concept_ids, names(concept_ids, concepts), strict=True)
    return [Feature(concept_id=concept_id, concept_name=name) for concept_id, name in pairs]


class AdultManifest(Manifest):
    study: ClassVar[str] = "adult"
    formerly: ClassVar[dict[str, object]] = {"repeat_days": 0}
    #: On a person's highest score, for the prevalence.
    threshold: float = Field(gt=0, lt=1)
    #: The flag that it was trained for.
    flag: Flag = "highest_score"
    #: By time since infection. A model of format 1 has none.
    flag_thresholds: Thresholds | None = None
    #: At `threshold`, among the training site's coded people. For a site that has few of its own.
    detection: Detection | None = None
    definition: Definition
    features: list[Feature]
    #: The concepts that are no features because they came into use after the historical period.
    new_concepts: list[Feature] = Field(default_factory=list)
    #: Every concept that others roll up to. Those that are not features stop their descendants
    #: from reaching a feature further up, as they did in training.
    roll_up_targets: list[ConceptId]

    @property
    def layout(self) -> WindowLayout:
        return WindowLayout([feature.concept_id for feature in self.features])
