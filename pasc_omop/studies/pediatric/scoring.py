"""Scoring and explaining children. Python sees batches of vectors, and no ids or labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import xgboost
from numpy.typing import NDArray

from pasc_omop.database.results import Run
from pasc_omop.methods.arrays import Integers
from pasc_omop.methods.boosting import Sparse, class_probabilities
from pasc_omop.studies.pediatric.features import Layout
from pasc_omop.studies.pediatric.model import PediatricFolds, explained
from pasc_omop.studies.pediatric.settings import DIAGNOSES, Diagnosis, PediatricSettings

_DRIVER = pa.schema(
    {
        "child": pa.int64(),
        "outcome": pa.string(),
        "place": pa.int64(),
        "input_index": pa.int64(),
        "feature_value": pa.int64(),
        "contribution": pa.float64(),
    }
)


@dataclass(frozen=True)
class Scorer:
    """Gives each row of pediatric/vector to a booster that was not fitted on that child."""

    #: That of pediatric/vector.
    packed: Layout
    classes: list[Diagnosis]
    #: For each fold, the booster that scores it and the positions of its inputs in `packed`.
    boosters: Sequence[tuple[xgboost.Booster, Integers]]

    @classmethod
    def of(cls, folds: PediatricFolds, packed: Layout) -> "Scorer":
        boosters = [(m.booster, packed.positions(m.manifest.layout)) for m in folds.models]
        return cls(packed, folds.models[0].manifest.classes, boosters)

    @property
    def held_out(self) -> bool:
        """Whether the boosters are fold models."""
        return len(self.boosters) > 1

    def _by_fold(
        self, vectors: pa.Table
    ) -> Iterator[tuple[Integers, xgboost.Booster, Integers, Sparse]]:
        """Yield some children, their booster, its inputs' positions and their values of those."""
        child, fold = np.asarray(vectors["child"]), np.asarray(vectors["fold"])
        for number in np.unique(fold):
            (booster, positions), rows = self.boosters[number], fold == number
            inputs = self.packed.unpack(vectors.filter(pa.array(rows)))[:, positions]
            yield child[rows], booster, positions, inputs

    def scores(self, vectors: pa.Table) -> pa.Table:
        parts = []
        for child, booster, _, inputs in self._by_fold(vectors):
            known = dict(zip(self.classes, class_probabilities(booster, inputs).T, strict=True))
            columns = {f"p_{name}": known.get(name, np.zeros(len(child))) for name in DIAGNOSES}
            parts.append(pa.table({"child": child, **columns}))
        return pa.concat_tables(parts)

    def drivers(self, most: int, vectors: pa.Table) -> pa.Table:
        parts = [_DRIVER.empty_table()]
        for child, booster, positions, inputs in self._by_fold(vectors):
            for rows, contributions in explained(booster, inputs):
                row, outcome, place, feature = _largest(contributions, most)
                columns = {
                    "child": child[rows][row],
                    "outcome": pa.array(self.classes[1:]).take(outcome),
                    "place": place + 1,
                    "input_index": positions[feature],
                    "feature_value": inputs[rows].toarray()[row, feature],
                    "contribution": contributions[row, outcome, feature],
                }
                parts.append(pa.table(columns).cast(_DRIVER))
        # pyarrow's CSV writer, which feeds PostgreSQL, garbles a table with an empty chunk.
        return pa.concat_tables(parts).combine_chunks()


def score(run: Run, scorer: Scorer, settings: PediatricSettings) -> None:
    """Make pediatric/score from pediatric/vector, and stage it with the high scores' drivers."""
    workspace, inputs = run.workspace, scorer.packed.inputs
    workspace.map_batches("pediatric/vector", scorer.scores, "pediatric/child_score", "Scoring")
    workspace.create("pediatric/score")
    run.stage("pediatric_score", workspace.table("pediatric/score"))

    # A child's exact SHAP values cost a hundred times as much as their score.
    least_score = min(settings.drivers_from, settings.threshold)
    workspace.create("pediatric/explained_vector", least_score=least_score)
    workspace.map_batches(
        "pediatric/explained_vector",
        partial(scorer.drivers, settings.drivers),
        "pediatric/child_driver",
        "Explaining the high scores",
    )
    described = {name: inputs[name].tolist() for name in ("feature", "description")}
    numbered = {"input_index": np.arange(len(inputs)), **described}
    workspace.upload("pediatric/input", pa.table(numbered))
    run.stage("pediatric_driver", f"(\n{workspace.render('pediatric/driver')}\n)")


def _largest(contributions: NDArray[np.float32], most: int) -> tuple[NDArray[np.intp], ...]:
    """Return the row, outcome, place from 0 and feature of the largest values that are not 0."""
    # Most features are in no tree, and need no sorting.
    used = np.flatnonzero(contributions.any(axis=(0, 1)))
    size = np.abs(contributions[..., used])
    order = np.argsort(-size, axis=-1, kind="stable")[..., :most]
    row, outcome, place = np.nonzero(np.take_along_axis(size, order, axis=-1))
    return row, outcome, place, used[order[row, outcome, place]]
