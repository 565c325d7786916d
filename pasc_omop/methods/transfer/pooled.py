"""The default estimator in one process, by the same two rounds that a network would run."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pasc_omop.methods.evaluation import Interval
from pasc_omop.methods.network import run_protocol
from pasc_omop.methods.transfer.cells import Cells
from pasc_omop.methods.transfer.coordinator import coordinate
from pasc_omop.methods.transfer.patients import read_patients
from pasc_omop.methods.transfer.plan import TransferPlan
from pasc_omop.methods.transfer.results import Effect, TransferEffect, TransferResult
from pasc_omop.methods.transfer.site import LocalSites, TransferSite

_CLASS = "all"


def estimate_effects(
    plan: TransferPlan, cells: Mapping[Hashable, Mapping[Hashable, Cells]]
) -> TransferResult:
    """Run a plan on `cells[site][class]`."""
    sites = [TransferSite(plan, name, by_class) for name, by_class in cells.items()]
    return run_protocol(coordinate(plan), LocalSites(sites))


def transfer_effect(
    patients: pd.DataFrame,
    *,
    target: Hashable,
    covariates: Sequence[str],
    least_count: int = 1,
    least_events: int = 1,
) -> TransferEffect:
    """Estimate the effect of `exposed` on `outcome` among the patients whose `site` is `target`.

    What the data cannot support is NaN, with the reason in the effect's `gap`.
    """
    read = read_patients(patients, target, covariates)
    plan = TransferPlan(
        read.sites,
        [_CLASS],
        read.columns,
        ["outcome"],
        read.factors,
        least_count,
        targets=[target],
        least_events=least_events,
    )
    sites = []
    for slot, name in enumerate(read.sites):
        rows = read.site == slot
        cells = Cells(
            read.design[rows], read.exposed[rows], np.ones(rows.sum()), read.outcome[rows, None]
        )
        sites.append(TransferSite(plan, name, {_CLASS: cells}))
    network = LocalSites(sites)
    result = run_protocol(coordinate(plan), network)
    effects = {row["estimator"]: _effect(row) for row in result.effects.to_dict("records")}
    return TransferEffect(
        effects["transfer"],
        effects["target_only"],
        result.sources,
        result.weights,
        network.diagnostics(),
    )


def _effect(row: Mapping[Hashable, Any]) -> Effect:
    return Effect(
        Interval(row["risk_difference"], row["lower"], row["upper"]),
        Interval(row["risk_ratio"], row["ratio_lower"], row["ratio_upper"]),
        row["se_log_rr"],
        row["risk_unexposed"],
        row["risk_exposed"],
        row["gap"],
    )
