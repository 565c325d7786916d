"""The site's part: pattern counts for the classes, then covariate cells for the effects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from pasc_omop.analyses.classes import Patterns, read_model
from pasc_omop.analyses.slots import fill_slots, released_counts
from pasc_omop.analyses.study import SitePart
from pasc_omop.database.bits import unpack_bits, words_for
from pasc_omop.database.results import Run
from pasc_omop.database.templates import Name
from pasc_omop.errors import InputError
from pasc_omop.methods.arrays import Floats, Integers
from pasc_omop.methods.latent_classes import ClassModel
from pasc_omop.methods.network import Arrays, Request, add_up
from pasc_omop.methods.transfer import STATISTICS, Cells, TransferSite
from pasc_omop.studies.demand.design import Design
from pasc_omop.studies.demand.extract import MEMBERS
from pasc_omop.studies.demand.variables import DESCRIBED, Variable, levels_of

COHORT = "children"
#: The array of a request that says which conditions each class is adjusted for.
ADJUSTED = "model_adjusted_conditions"


@dataclass(frozen=True)
class _Classified:
    """This database's cells under one model."""

    parameters: Floats
    adjusted: Integers
    cells: pd.DataFrame
    sites: dict[str, TransferSite]


def _indicators(cells: pd.DataFrame, levels: Sequence[tuple[Variable, int, str]]) -> Floats:
    """Return a 0/1 column for each level."""
    columns = [cells[variable.column].to_numpy(float) == level for variable, level, _ in levels]
    return np.column_stack(columns).astype(float)


def _events(cells: pd.DataFrame) -> Floats:
    """Return each cell's children with each outcome, or NaN for one that is not recorded."""
    return cells.filter(regex=r"^outcome_").to_numpy(float, na_value=np.nan)


class DemandSite(SitePart):
    _classified: _Classified | None = None

    @cached_property
    def _design(self) -> Design:
        return Design.of(self.plan)

    @cached_property
    def _rows(self) -> tuple[pd.DataFrame, sparse.csr_array]:
        conditions = len(self._design.conditions)
        rows = self.workspace.fetch("demand/pattern", words=words_for(conditions))
        return rows, sparse.csr_array(unpack_bits(rows, conditions))

    @cached_property
    def _patterns(self) -> Patterns:
        return Patterns.of(*self._rows, self._design.conditions, COHORT)

    def answer(self, request: Request) -> Arrays:
        if request.statistic not in (*STATISTICS, "describe"):
            return self._patterns.engine.answer(request)
        classified = self._classify(read_model(request.arrays), self._read_adjusted(request.arrays))
        if request.statistic == "describe":
            return self._describe(classified)
        own = {name: a for name, a in request.arrays.items() if not name.startswith("model_")}
        return add_up(
            [site.answer(replace(request, arrays=own)) for site in classified.sites.values()]
        )

    def stage(self, run: Run, model: Arrays) -> None:
        classified = self._patterns.classify(self.workspace, MEMBERS, read_model(model))
        run.stage("demand_class", Name(f"(SELECT * FROM {classified} AS own WHERE principal = 1)"))

    def _read_adjusted(self, arrays: Arrays) -> Integers:
        design, places = self._design, arrays.get(ADJUSTED, np.empty(0))
        shape = design.settings.classes, len(design.condition_covariates)
        if places.shape != shape or not np.isin(places, range(len(design.conditions))).all():
            raise InputError("A request names other conditions than the plan. Start a new study.")
        return places.astype(np.int64)

    def _upload_adjusted(self, model: ClassModel, adjusted: Integers) -> None:
        """Tell the database which of its class's adjusted conditions each pattern has."""
        rows, conditions = self._rows
        places = adjusted[self._patterns.posterior(model).argmax(axis=1)]
        has = np.take_along_axis(conditions.toarray(), places, axis=1).astype(np.int64)
        names = [variable.column for variable in self._design.condition_covariates]
        table = {"pattern": rows["pattern"].to_numpy(np.int64)} | dict(
            zip(names, has.T, strict=True)
        )
        self.workspace.upload("demand/adjusted_condition", pa.table(table))

    def _classify(self, model: ClassModel, adjusted: Integers) -> _Classified:
        design, known = self._design, self._classified
        if model.classes != design.settings.classes:
            raise InputError("A request's model has another number of classes than the plan.")
        if (
            known
            and np.array_equal(known.parameters, model.parameters)
            and np.array_equal(known.adjusted, adjusted)
        ):
            return known
        self._upload_adjusted(model, adjusted)
        cells = self.workspace.fetch(
            "demand/cell",
            classified=self._patterns.classify(self.workspace, MEMBERS, model),
            covariates=[
                Name(each.column) for each in (*design.covariates, *design.condition_covariates)
            ],
            described=[(Name(each.column), level) for each, level, _ in levels_of(DESCRIBED)],
            outcomes=len(design.outcomes),
        )
        transfer_plan = design.transfer_plan(self.gate.least_count)
        sites = {}
        for label, slot in self.slots.items():
            own = cells[cells["site"] == label]
            unrecorded = np.isnan(_events(own).sum(axis=0))
            sites[label] = TransferSite(
                transfer_plan,
                self.plan.sites[slot],
                {class_id: self._as_cells(rows) for class_id, rows in own.groupby("class_id")},
                unrecorded=list(compress(design.outcomes, unrecorded)),
            )
        self._classified = _Classified(model.parameters, adjusted, cells, sites)
        return self._classified

    def _as_cells(self, cells: pd.DataFrame) -> Cells:
        return Cells(
            _indicators(cells, self._design.compared_levels),
            cells["infected"].to_numpy(float),
            cells["people"].to_numpy(float),
            np.nan_to_num(_events(cells)),
        )

    def _describe(self, classified: _Classified) -> Arrays:
        cells, (rows, conditions) = classified.cells, self._rows
        people, infected = cells["people"].to_numpy(float), cells["infected"].to_numpy(float)
        # A child in both arms is one child to the gate, wherever the arms are added together.
        children = cells["principal"].to_numpy(float)
        arms = np.stack([1 - infected, infected])
        classes = self._design.settings.classes
        in_class = cells["class_id"].to_numpy(float)[:, None] == np.arange(1, classes + 1)
        in_class = np.column_stack([np.ones(len(cells)), in_class])
        levels = _indicators(cells, levels_of(self._design.covariates))
        described = cells.filter(regex=r"^described_").to_numpy(float)

        slots: dict[str, dict[int, Floats]] = {
            "classes": {},
            "levels": {},
            "balance": {},
            "overlap": {},
        }
        for label, slot in self.slots.items():
            here = (cells["site"] == label).to_numpy(float)
            slots["classes"][slot] = released_counts(self.gate, (here * children) @ in_class)
            slots["levels"][slot] = released_counts(self.gate, (here * children) @ levels)
            checks = classified.sites[label].diagnostics()
            slots["balance"][slot] = checks.balance[["before", "after"]].to_numpy(float).round(2)
            overlap = checks.overlap[["effective_size", "support"]].to_numpy(float).round(2)
            overlap[:, 0] = released_counts(self.gate, np.nan_to_num(overlap[:, 0]))
            slots["overlap"][slot] = overlap
        answer = {
            "people": arms @ people,
            "children": children @ in_class,
            "characteristics": arms @ np.hstack([levels * people[:, None], described]),
            "conditions": rows[["comparators", "infected"]].to_numpy(float).T @ conditions,
        }
        for name, own in slots.items():
            answer |= fill_slots(name, len(self.plan.sites), next(iter(own.values())).shape, own)
        return answer
