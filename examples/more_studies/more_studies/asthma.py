"""A phenotype: who has asthma, judged by how often they have had some symptoms."""

from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa

from pasc_omop.clinical.cohorts import Cohort
from pasc_omop.disclosure import Declaration
from pasc_omop.methods.boosting import class_probabilities
from pasc_omop.phenotyping import evaluation
from pasc_omop.phenotyping.coverage import Coverage
from pasc_omop.phenotyping.layout import Layout
from pasc_omop.phenotyping.model_folder import Manifest
from pasc_omop.phenotyping.phenotype import Phenotype, TrainingSet, Validation
from pasc_omop.phenotyping.settings import PhenotypeSettings
from pasc_omop.reports.output import Report, by_name

ASTHMA, COUGH, DYSPNEA = 317009, 254761, 312437
ACCURACY = Declaration(
    "accuracy",
    ("unit",),
    evaluation.GROUPS,
    dict.fromkeys(("aupr", *evaluation.AUROC), evaluation.GROUPS),
)


class AsthmaSettings(PhenotypeSettings):
    symptoms: tuple[int, ...] = (COUGH, DYSPNEA)
    threshold: float = 0.3


class Symptoms(Layout[int]):
    @property
    def columns(self):
        return [f"rows_{concept_id}" for concept_id in self.features]

    def unpack(self, vectors):
        return np.column_stack([vectors[name] for name in self.columns]).astype(np.uint8)


class AsthmaManifest(Manifest):
    study: ClassVar[str] = "asthma"
    symptoms: list[int]

    @property
    def layout(self):
        return Symptoms(self.symptoms)


def with_score(scorer, vectors):
    return vectors.append_column("score", pa.array(scorer.probabilities(vectors)[:, 1]))


class Asthma(Phenotype):
    manifest_type = AsthmaManifest

    def build_cohort(self):
        self.workspace.create("asthma/reached")
        reached = self.workspace.table("asthma/reached")
        return Cohort.counted(self.workspace, 101, "asthma", reached, ["Ever observed"])

    def build_labels(self):
        self.workspace.create("asthma/label", asthma=ASTHMA, **self.folds._asdict())
        few = self.workspace.count("asthma/label", "labelled = 1") < 40
        return "Training needs 40 people with asthma." if few else None

    def select_features(self, folds):
        return dict.fromkeys(folds, Symptoms(self.settings.symptoms))

    def describe_features(self, layout):
        return {"symptoms": layout.features}

    def build_features(self, packed, own):
        self.workspace.create("asthma/vector", symptoms=packed.features)
        people = self.workspace.count("asthma/vector")
        filled = self.workspace.count("asthma/vector", f"{' + '.join(own.columns)} > 0")
        return Coverage(people, filled / people)

    def training_set(self, packed):
        rows = self.workspace.export("asthma/vector").sort_by("person_id")
        return TrainingSet(packed.unpack(rows), np.array(rows["labelled"]), np.array(rows["fold"]))

    def boosting(self, inputs, labels):
        return {"trees": 20, "parameters": {"max_depth": 3, "base_score": 0.5}}

    def validate(self, training):
        rows, scores = training.rows, np.empty(len(training.rows.labels))
        for fold in range(self.settings.folds):
            unseen = np.flatnonzero(rows.fold == fold)
            inputs = training.inputs(unseen, fold)
            scores[unseen] = class_probabilities(training.boosters[fold], inputs)[:, 1]
        predictions = pd.DataFrame({"score": scores, "case": rows.labels})
        areas = evaluation.areas({("person",): predictions}, ["unit"])
        return Validation([self.site.gate.release(ACCURACY, areas)])

    def stage(self, run, manifest, scorer):
        self.workspace.map_batches("asthma/vector", partial(with_score, scorer), "asthma/score")
        self.workspace.create("asthma/flagged", threshold=self.settings.threshold)
        run.stage("cohort", self.workspace.table("asthma/flagged"), cohort_id=102)
        run.counts["probable"] = self.workspace.count("asthma/flagged")
        run.counts["probable_undiagnosed"] = self.workspace.count("asthma/flagged", "labelled = 0")
        flagged = pd.DataFrame({"probable": [run.counts["probable"]]})
        return [self.site.gate.release(Declaration("flagged", counts=("probable",)), flagged)]

    def report(self, tables, provenance, manifest):
        named, page = by_name(tables), Path(__file__).with_name("asthma.html.j2")
        return Report(page, named, named["flagged"].row, provenance, draw=dict, context={})
