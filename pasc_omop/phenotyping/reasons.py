"""Why a model gave a score: each feature's exact share of it, and the largest shares."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from pasc_omop.methods.boosting import Features, shap_values
from pasc_omop.phenotyping.layout import Scorer

if TYPE_CHECKING:
    from xgboost import Booster

#: Each row's SHAP values are dense, and there can be thousands of them.
_EXPLAINED_AT_ONCE = 1000
_REASON = pa.schema(
    {
        **dict.fromkeys(("row", "outcome", "place", "input_index", "feature_value"), pa.int64()),
        "contribution": pa.float64(),
    }
)


def explained(booster: "Booster", inputs: Features) -> Iterator[tuple[slice, NDArray[np.float32]]]:
    """Yield some rows and their SHAP values: (rows, outcomes, features), each against class 0."""
    for first in range(0, inputs.shape[0], _EXPLAINED_AT_ONCE):
        rows = slice(first, first + _EXPLAINED_AT_ONCE)
        found = shap_values(booster, inputs[rows])
        yield rows, found.reshape(len(found), -1, inputs.shape[1])


def reasons(scorer: Scorer[Any], vectors: pa.Table, most: int) -> pa.Table:
    """Return the `most` largest SHAP values that are not 0, for each vector and outcome.

    A `row` is of `vectors`, and an `input_index` of the packed layout. A `place` counts from 1.
    """
    parts = [_REASON.empty_table()]
    for positions, layout, booster, inputs in scorer.by_fold(vectors):
        for rows, contributions in explained(booster, inputs):
            # Most features are in no tree, and need no sorting.
            used = np.flatnonzero(contributions.any(axis=(0, 1)))
            size = np.abs(contributions[..., used])
            order = np.argsort(-size, axis=-1, kind="stable")[..., :most]
            row, outcome, place = np.nonzero(np.take_along_axis(size, order, axis=-1))
            feature = used[order[row, outcome, place]]
            columns = {
                "row": positions[rows][row],
                "outcome": outcome,
                "place": place + 1,
                "input_index": scorer.packed.positions(layout)[feature],
                "feature_value": csr_array(inputs[rows]).toarray()[row, feature],
                "contribution": contributions[row, outcome, feature],
            }
            parts.append(pa.table(columns).cast(_REASON))
    # pyarrow's CSV writer, which feeds PostgreSQL, garbles a table with an empty chunk.
    return pa.concat_tables(parts).combine_chunks()
