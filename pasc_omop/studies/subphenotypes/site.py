"""The site's part: its pattern counts in, sums out."""

from functools import cached_property

import numpy as np

from pasc_omop.analyses.classes import Patterns, read_model
from pasc_omop.analyses.slots import fill_slots, released_counts
from pasc_omop.analyses.study import SitePart
from pasc_omop.clinical.settings import ORGAN_SYSTEMS
from pasc_omop.database.results import Run
from pasc_omop.database.templates import Name
from pasc_omop.errors import InputError
from pasc_omop.methods.network import Arrays, Request
from pasc_omop.studies.subphenotypes.extract import ACUTE_COHORT, MEMBERS, modelled_columns
from pasc_omop.studies.subphenotypes.settings import (
    INDICATORS,
    PROFILE_COLUMNS,
    SubphenotypeSettings,
)

MISC, ACUTE = "misc", "acute"


class SubphenotypeSite(SitePart):
    @cached_property
    def _patterns(self) -> dict[str, Patterns]:
        settings = SubphenotypeSettings.parse(self.plan.settings)
        rows = self.workspace.fetch(
            "subphenotypes/pattern",
            modelled=modelled_columns(settings),
            profile=list(map(Name, PROFILE_COLUMNS)),
        )
        misc, acute = rows[rows["acute"] == 0], rows[rows["acute"] == 1]
        if ACUTE_COHORT in self.left_out:
            acute = acute[:0]
        covariates = misc[list(dict.fromkeys(settings.covariates))].astype(float)
        return {
            MISC: Patterns.of(misc, misc, list(INDICATORS), MISC, covariates=covariates),
            ACUTE: Patterns.of(acute, acute, ORGAN_SYSTEMS, ACUTE),
        }

    def answer(self, request: Request) -> Arrays:
        if request.cohort not in self._patterns:
            raise InputError(f"The plan has no cohort {request.cohort!r}.")
        patterns = self._patterns[request.cohort]
        if request.statistic != "profile":
            return patterns.engine.answer(request)

        rows, model = patterns.rows, read_model(request.arrays)
        people, posterior = rows["people"].to_numpy(float), patterns.posterior(model)
        assigned = np.eye(model.classes)[posterior.argmax(axis=1)] * people[:, None]
        sums = {
            "assigned": assigned.sum(axis=0),
            "assigned_with": rows[list(ORGAN_SYSTEMS)].to_numpy(float).T @ assigned,
        }
        if request.cohort == ACUTE:
            return sums
        # Each row has the children in all, and then those expected in each class.
        weights = np.column_stack([np.ones(len(rows)), posterior])
        having = rows[[f"with_{column}" for column in PROFILE_COLUMNS]].to_numpy(float)
        sizes = {
            slot: released_counts(
                self.gate, (people * (rows["site"] == label).to_numpy()) @ weights
            )
            for label, slot in self.slots.items()
        }
        return {
            **sums,
            "expected": people @ weights,
            "expected_with": having.T @ weights,
            **fill_slots("classes", len(self.plan.sites), (1 + model.classes,), sizes),
        }

    def stage(self, run: Run, model: Arrays) -> None:
        classified = self._patterns[MISC].classify(self.workspace, MEMBERS, read_model(model))
        run.stage("subphenotype", classified)
