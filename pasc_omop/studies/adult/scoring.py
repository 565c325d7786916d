"""Scoring every window of the cohort. Python sees batches of distinct vectors, and no ids."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xgboost

from pasc_omop.database.bits import first_bits
from pasc_omop.database.results import Run
from pasc_omop.database.workspace import Workspace
from pasc_omop.methods.boosting import predict
from pasc_omop.studies.adult.coverage import Coverage
from pasc_omop.studies.adult.features import Layout, build_window_vectors
from pasc_omop.studies.adult.model import AdultManifest
from pasc_omop.studies.adult.settings import AdultSettings
from pasc_omop.studies.model_use import clashing_ids

logger = logging.getLogger(__name__)


class Fitted(NamedTuple):
    layout: Layout
    booster: xgboost.Booster


def build_roll_up(workspace: Workspace, manifest: AdultManifest, packed: Layout) -> list[str]:
    """Make adult/roll_up for `packed` at this site, and name the features that cannot be used."""
    features = set(packed.concept_ids)

    def upload(targets: list[int]) -> None:
        wanted = pa.array([target in features for target in targets], pa.bool_())
        rows = pa.table({"concept_id": pa.array(targets, pa.int64()), "wanted": wanted})
        workspace.upload("adult/roll_up_target", rows)

    upload(manifest.roll_up_targets)
    clashing = clashing_ids(workspace, "adult/roll_up_target", manifest.local_codes)
    if clashing:
        upload([target for target in manifest.roll_up_targets if target not in clashing])
    workspace.create("adult/roll_up")
    return [feature.concept_name for feature in manifest.features if feature.concept_id in clashing]


def build_features(
    workspace: Workspace, packed: Layout, own: Layout, settings: AdultSettings
) -> Coverage:
    """Make adult/window_vector, and say how full it is of the features `own`, which come first."""
    logger.info("Building each window's features")
    build_window_vectors(workspace, packed, settings)
    workspace.drop("adult/person_window")
    return Coverage(workspace.fetch("adult/window_fill", masks=first_bits(len(own.concept_ids))))


def score_windows(run: Run, packed: Layout, models: Sequence[Fitted], coverage: Coverage) -> None:
    """Make adult/window_score from adult/window_vector. Model k scores the people of fold k."""
    workspace = run.workspace
    workspace.create("adult/vector", words=packed.words)
    run.counts["distinct_vectors"] = workspace.count("adult/vector")

    def with_score(vectors: pa.Table) -> pa.Table:
        inputs, folds = packed.unpack(vectors), np.asarray(vectors["fold"])
        scores = np.empty(len(vectors))
        for fold, (layout, booster) in enumerate(models):
            own = inputs[folds == fold].take(packed.positions(layout), axis=1)
            scores[folds == fold] = predict(booster, own)
        return vectors.append_column("score", pa.array(scores))

    workspace.map_batches("adult/vector", with_score, "adult/vector_score", "Scoring")
    workspace.create("adult/window_score", words=packed.words, thin_windows=coverage.thin_windows)
    workspace.drop("adult/window_vector", "adult/vector", "adult/vector_score")
