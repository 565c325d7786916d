"""Each window's features: packed into 64-bit words in SQL, and unpacked for the model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from pasc_omop.database.bits import bit_table, unpack_bits, words_for
from pasc_omop.database.workspace import Workspace
from pasc_omop.studies.adult.settings import AdultSettings

#: The inputs that are not concepts, in order, with their names for readers.
BASIC_FEATURES = {
    "female": "Female sex",
    "age_bin": "Age",
    "outpatient_bin": "Outpatient days",
    "inpatient_bin": "Inpatient days",
}


@dataclass(frozen=True)
class Layout:
    """The model's inputs: the basic features, then a flag for each concept."""

    concept_ids: Sequence[int]

    @property
    def words(self) -> int:
        return words_for(len(self.concept_ids))

    @property
    def columns(self) -> list[str]:
        return [*BASIC_FEATURES, *(f"concept_{concept_id}" for concept_id in self.concept_ids)]

    def unpack(self, vectors: pd.DataFrame | pa.Table) -> NDArray[np.uint8]:
        """Return the dense matrix of a table or data frame of packed vectors."""
        parts = [np.asarray(vectors[name]).astype(np.uint8)[:, None] for name in BASIC_FEATURES]
        return np.hstack([*parts, unpack_bits(vectors, len(self.concept_ids))])

    def positions(self, part: "Layout") -> NDArray[np.intp]:
        """Return where the columns of `part` are among these."""
        return pd.Index(self.columns).get_indexer(pd.Index(part.columns))


def joined(layouts: Iterable[Layout]) -> Layout:
    """Return every concept of some layouts, with the first layout's first."""
    return Layout(list(dict.fromkeys(id_ for layout in layouts for id_ in layout.concept_ids)))


def build_window_vectors(workspace: Workspace, layout: Layout, settings: AdultSettings) -> None:
    """Make adult/window_vector from adult/roll_up and adult/fold."""
    values = {"words": layout.words, "visit_day_bins": settings.visit_day_bins}
    workspace.upload("adult/feature_bit", bit_table(layout.concept_ids))
    workspace.create("adult/concept_bit", **values)
    workspace.create("adult/person_day", historical_start=settings.historical_start, **values)
    workspace.create("adult/window_vector", **values)
    workspace.drop("adult/person_day")
