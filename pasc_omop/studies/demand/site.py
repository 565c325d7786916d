"""The site's part: pattern counts for the classes, then covariate cells for the effects."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from pasc_omop.analyses.classes import Patterns, read_model
from pasc_omop.analyses.slots import fill_slots, released_counts
from pasc_omop.analyses.study import SitePart
from pasc_omop.database.bits import unpack_bits, words_for
from pasc_omop.database.results import Run
from pasc_omop.database.templates import Name
from pasc_omop.errors import InputError
from pasc_omop.methods.arrays import Floats
from pasc_omop.methods.latent_classes import ClassModel
from pasc_omop.methods.network import Arrays, Request, add_up
from pasc_omop.methods.transfer import STATISTICS, Cells, TransferSite
from pasc_omop.studies.demand.design import Design
from pasc_omop.studies.demand.extract import MEMBERS
from pasc_omop.studies.demand.settings import SEVERITIES

COHORT = "children"


@dataclass(frozen=True)
class _Classified:
    """This database's cells under one model."""

    parameters: Floats
    cells: pd.DataFrame
    sites: dict[str, TransferSite]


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
        classified = self._classify(read_model(request.arrays))
        if request.statistic == "describe":
            return self._describe(classified)
        own = {name: a for name, a in request.arrays.items() if not name.startswith("model_")}
        return add_up(
            [site.answer(replace(request, arrays=own)) for site in classified.sites.values()]
        )

    def stage(self, run: Run, model: Arrays) -> None:
        run.stage(
            "demand_class", self._patterns.classify(self.workspace, MEMBERS, read_model(model))
        )

    def _classify(self, model: ClassModel) -> _Classified:
        design = self._design
        if model.classes != design.settings.classes:
            raise InputError("A request's model has another number of classes than the plan.")
        if self._classified and np.array_equal(self._classified.parameters, model.parameters):
            return self._classified
        cells = self.workspace.fetch(
            "demand/cell",
            classified=self._patterns.classify(self.workspace, MEMBERS, model),
            covariates=list(map(Name, design.covariates)),
            outcomes=len(design.outcomes),
        )
        transfer_plan = design.transfer_plan(self.gate.least_count)
        sites = {
            label: TransferSite(
                transfer_plan,
                self.plan.sites[slot],
                {
                    class_id: self._as_cells(rows)
                    for class_id, rows in cells[cells["site"] == label].groupby("class_id")
                },
            )
            for label, slot in self.slots.items()
        }
        self._classified = _Classified(model.parameters, cells, sites)
        return self._classified

    def _levels(self, cells: pd.DataFrame) -> Floats:
        """Return a 0/1 column for every level of every covariate."""
        levels = self._design.levels
        columns = [cells[column].to_numpy(float) == level for column, level, *_ in levels]
        return np.column_stack(columns).astype(float)

    def _as_cells(self, cells: pd.DataFrame) -> Cells:
        compared = [level > 0 for _, level, *_ in self._design.levels]
        return Cells(
            self._levels(cells)[:, compared],
            cells["infected"].to_numpy(float),
            cells["people"].to_numpy(float),
            cells.filter(regex=r"^outcome_").to_numpy(float),
        )

    def _describe(self, classified: _Classified) -> Arrays:
        cells, (rows, conditions) = classified.cells, self._rows
        people, infected = cells["people"].to_numpy(float), cells["infected"].to_numpy(float)
        arms = np.stack([1 - infected, infected])
        classes = self._design.settings.classes
        in_class = cells["class_id"].to_numpy(float)[:, None] == np.arange(1, classes + 1)
        having = self._levels(cells) * people[:, None]
        severity = cells[[f"severity_{n}" for n in range(len(SEVERITIES))]].to_numpy(float)
        by_arm = np.stack([rows["people"] - rows["infected"], rows["infected"]]).astype(float)

        slots: dict[str, dict[int, Floats]] = {
            "classes": {},
            "levels": {},
            "balance": {},
            "overlap": {},
        }
        for label, slot in self.slots.items():
            here = (cells["site"] == label).to_numpy(float)
            sizes = (here * people) @ np.column_stack([np.ones(len(cells)), in_class])
            slots["classes"][slot] = released_counts(self.gate, sizes)
            slots["levels"][slot] = released_counts(self.gate, here @ having)
            checks = classified.sites[label].diagnostics()
            slots["balance"][slot] = checks.balance[["before", "after"]].to_numpy(float).round(2)
            overlap = checks.overlap[["effective_size", "support"]].to_numpy(float).round(2)
            overlap[:, 0] = released_counts(self.gate, np.nan_to_num(overlap[:, 0]))
            slots["overlap"][slot] = overlap
        answer = {
            "people": arms @ people,
            "in_class": (arms * people) @ in_class,
            "characteristics": arms @ np.hstack([having, severity]),
            "conditions": by_arm @ conditions,
        }
        for name, own in slots.items():
            answer |= fill_slots(name, len(self.plan.sites), next(iter(own.values())).shape, own)
        return answer
