"""The site's part: its pattern counts in, sums out."""

from functools import cached_property

import numpy as np
import pandas as pd

from pasc_omop.analyses.classes import Patterns, read_model
from pasc_omop.analyses.slots import fill_slots, released_counts
from pasc_omop.analyses.study import SitePart
from pasc_omop.clinical.settings import ORGAN_SYSTEMS
from pasc_omop.database.results import Run
from pasc_omop.database.templates import Name
from pasc_omop.errors import InputError
from pasc_omop.methods.arrays import Floats
from pasc_omop.methods.latent_classes import ClassModel
from pasc_omop.methods.network import Arrays, Request
from pasc_omop.studies.subphenotypes.extract import ACUTE_COHORT, MEMBERS, modelled_columns
from pasc_omop.studies.subphenotypes.settings import (
    INDICATORS,
    MEASUREMENTS,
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
            profile=list(map(Name, (*PROFILE_COLUMNS, *MEASUREMENTS))),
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

        model = read_model(request.arrays)
        posterior, rates = patterns.posterior(model), patterns.engine.rates(model)
        sums = {
            **_assigned(patterns.rows, model, posterior, rates),
            **self._recording(patterns.rows, model, posterior, rates),
        }
        return sums if request.cohort == ACUTE else sums | self._profile(patterns.rows, posterior)

    def _profile(self, rows: pd.DataFrame, posterior: Floats) -> dict[str, Floats]:
        people = rows["people"].to_numpy(float)
        # Each row has the children in all, and then those expected in each class.
        weights = np.column_stack([np.ones(len(rows)), posterior])
        having, measured = (
            rows[[f"with_{column}" for column in columns]].to_numpy(float)
            for columns in (PROFILE_COLUMNS, MEASUREMENTS)
        )
        sums = {
            "expected": people @ weights,
            "expected_with": having.T @ weights,
            "expected_measured": measured.T @ weights,
        }
        for name, counts in (("classes", people[:, None] * weights), ("measured", measured)):
            own = {
                slot: released_counts(self.gate, counts[rows["site"] == label].sum(axis=0))
                for label, slot in self.slots.items()
            }
            sums |= fill_slots(name, len(self.plan.sites), counts.shape[1:], own)
        return sums

    def _recording(
        self, rows: pd.DataFrame, model: ClassModel, posterior: Floats, rates: pd.DataFrame
    ) -> Arrays:
        """For each indicator that a site records less, release its children: all of them, those
        expected to have it, and those expected to have it recorded. The rate itself stays here.
        """
        own = {}
        for label, rate in zip(rates.index, rates.to_numpy(), strict=True):
            people = (rows["people"] * (rows["site"] == label)).to_numpy(float)
            expected = people @ posterior @ model.probabilities
            counts = [np.full(len(rate), people.sum()), expected, expected * rate]
            own[self.slots[label]] = np.where(rate < 1, released_counts(self.gate, counts), np.nan)
        return fill_slots("recording", len(self.plan.sites), (3, rates.shape[1]), own)

    def stage(self, run: Run, model: Arrays) -> None:
        classified = self._patterns[MISC].classify(self.workspace, MEMBERS, read_model(model))
        run.stage("subphenotype", classified)


def _assigned(
    rows: pd.DataFrame, model: ClassModel, posterior: Floats, rates: pd.DataFrame
) -> Arrays:
    """Count the children by likeliest class, in all and with each organ system.

    Where a system is recorded less, a child without a record counts by their chance of having it.
    """
    rate = rates.reindex(rows["site"]).to_numpy(float)[:, None]
    unrecorded = model.probabilities * (1 - rate) / (1 - model.probabilities * rate)
    having = np.maximum(
        rows[rates.columns].to_numpy(float), (posterior[:, None] @ unrecorded)[:, 0]
    )
    assigned = np.eye(model.classes)[posterior.argmax(axis=1)] * rows[["people"]].to_numpy(float)
    return {
        "assigned": assigned.sum(axis=0),
        "assigned_with": having[:, rates.columns.isin(ORGAN_SYSTEMS)].T @ assigned,
    }
