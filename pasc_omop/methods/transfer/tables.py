"""Evidence to tidy data frames."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pasc_omop.errors import InputError
from pasc_omop.methods.arrays import Flags, Floats
from pasc_omop.methods.transfer.borrowing import source_weights
from pasc_omop.methods.transfer.evidence import Evidence
from pasc_omop.methods.transfer.gaps import Status, has_difference, has_ratio, reasons
from pasc_omop.methods.transfer.intervals import (
    Estimates,
    effect_columns,
    transferred,
    unborrowed,
    weighted_sum,
)
from pasc_omop.methods.transfer.plan import TransferPlan
from pasc_omop.methods.transfer.random_effects import network_mean, typical_effect
from pasc_omop.methods.transfer.results import Totals, TransferResult

_SAFE_MULTIPLE = 1.5  # of `least_events`, in exposed events expected without any effect
_TYPICAL = ("typical_difference", "typical_lower", "typical_upper")

_Axes = Mapping[str, Sequence[Hashable]]
_Columns = Mapping[str, Any]


def tabulate(plan: TransferPlan, by_class: Sequence[Evidence]) -> TransferResult:
    """Combine the sites for every target, class and outcome."""
    stacked = Evidence(
        *(
            np.stack([getattr(evidence, field.name) for evidence in by_class], axis=1)
            for field in fields(Evidence)
        )
    )
    own, sites, raw, is_source = _views(plan, stacked)
    axes = {"site": _targets(plan), "class_id": plan.classes, "outcome": plan.outcomes}
    offered = (has_difference(sites.status) & is_source).sum(axis=-1)
    # Near `least_events` an outcome is released only if its events happen to be many. Judging
    # that from the other arm's risk does not select on the effect.
    expected = own.risk_unexposed * own.binomial_exposed
    shared = {
        "borderline": (expected < _SAFE_MULTIPLE * plan.least_events) & (plan.least_events > 1),
        "expected_events": own.expected_events,
        "own_se": np.sqrt(own.difference_variance),
    }
    few = np.s_[:, :, : plan.detailed]
    typical = {name: np.full(own.status.shape, np.nan) for name in _TYPICAL}
    blank = dict.fromkeys(_TYPICAL, np.nan)
    found = typical_effect(
        sites.difference[few], sites.difference_variance[few], ~is_source, own.difference_mix[few]
    )
    for name, values in zip(_TYPICAL, found, strict=True):
        typical[name][few] = values
    effects = {
        "target_only": {**_columns(own), "sources": 0, **shared, **blank},
        "transfer": {**_columns(own, sites, is_source), "sources": offered, **shared, **typical},
    }
    outcomes = plan.outcomes[: plan.detailed]
    detail = {**axes, "outcome": outcomes, "source": plan.sites}
    return TransferResult(
        _frame(axes, "estimator", effects),
        _sources(detail, own[few], sites[few], raw[few], is_source),
        _weights(detail, own[few], sites[few], is_source),
        _network(
            {"class_id": plan.classes, "outcome": outcomes},
            raw.difference[few][0],
            (raw.difference_variance + raw.difference_mix)[few][0],
        ),
        stacked,
    )


def combine_classes(plan: TransferPlan, result: TransferResult, sizes: ArrayLike) -> Totals:
    """Average the classes' effects at each site, by `sizes`, which is (sites, classes).

    A class with no estimate or no size is left out, and `share` says how much of the site is left.
    """
    people = np.nan_to_num(np.asarray(sizes, dtype=float))
    if people.shape != (len(plan.sites), len(plan.classes)) or np.any(people < 0):
        raise InputError("Give the sizes as counts, with a row for each site and a column a class.")
    own, sites, raw, is_source = _views(plan, result.evidence[:, :, : plan.detailed])
    # Both are (1, classes, outcomes, sites).
    counted = people.T[:, None] * has_difference(raw.status)
    shares = counted / np.maximum(counted.sum(axis=1, keepdims=True), 1)
    weights = np.moveaxis(shares[0], -1, 0)[plan.target_slots]
    covered = counted.sum(axis=1)[0] / np.maximum(people.sum(axis=1), 1)
    found = typical_effect(
        weighted_sum(sites.difference, weights[..., None]),
        weighted_sum(sites.difference_variance, weights[..., None] ** 2),
        ~is_source[:, 0],
        weighted_sum(own.difference_mix, weights**2),
    )
    shared = {
        "share": covered.T[plan.target_slots],
        "expected_events": weighted_sum(own.expected_events, np.sign(weights)),
    }
    effects = {
        name: Estimates.of(own, borrowed).summed(weights).columns()
        | shared
        | dict(zip(_TYPICAL, typical, strict=True))
        for name, borrowed, typical in (
            ("target_only", unborrowed(own), np.full_like(found, np.nan)),
            ("transfer", transferred(own, sites, is_source), found),
        )
    }
    outcomes = {"outcome": plan.outcomes[: plan.detailed]}
    return Totals(
        _frame({"site": _targets(plan), **outcomes}, "estimator", effects),
        _network(
            outcomes,
            weighted_sum(raw.difference, shares)[0],
            weighted_sum(raw.difference_variance + raw.difference_mix, shares**2)[0],
        ),
    )


def _targets(plan: TransferPlan) -> list[Hashable]:
    return [plan.sites[slot] for slot in plan.target_slots]


def _views(plan: TransferPlan, stacked: Evidence) -> tuple[Evidence, Evidence, Evidence, Flags]:
    """Return each target's own evidence, each site's for each target, and each site's for itself.

    The second is (targets, classes, outcomes, sites), and the flags say which of it is a source's.
    """
    sites, targets = stacked[:-1], np.array(plan.target_slots)
    is_source = (np.arange(len(plan.sites)) != targets[:, None])[:, None, None, :]
    return sites[np.arange(len(targets)), :, :, targets], sites, stacked[-1:], is_source


def _columns(own: Evidence, sites: Evidence | None = None, used: Any = None) -> _Columns:
    """Return the effect columns of `own`: alone, or borrowing from the `sites` that are `used`."""
    borrowed = unborrowed(own) if sites is None else transferred(own, sites, used)
    columns = effect_columns(own, borrowed)
    empty = np.isin(own.status, [Status.NO_EVENTS_IN_ARM, Status.NO_EVENTS])
    return columns | {
        "no_events_in_arm": np.logical_or(columns["no_events_in_arm"], empty),
        "gap": reasons(own.status),
    }


def _sources(
    axes: _Axes, own: Evidence, sites: Evidence, raw: Evidence, is_source: Flags
) -> pd.DataFrame:
    # The target comes first, at step 0, and the sources follow in the plan's order.
    step = np.where(is_source, is_source.cumsum(axis=-1), 0)
    added = is_source[..., None, :] & (step[..., None, :] <= step[..., None])
    each = own[..., None][..., np.zeros(step.shape[-1], dtype=int)]
    stages = {
        "raw": _columns(raw),
        "standardised": _columns(sites),
        "cumulative": _columns(each, sites[..., None, :], added),
    }
    return _frame(axes, "stage", {name: {"step": step, **stage} for name, stage in stages.items()})


def _weights(axes: _Axes, own: Evidence, sites: Evidence, is_source: Flags) -> pd.DataFrame:
    others = np.where(is_source, sites.difference, np.nan)
    lent = source_weights(
        own.difference, own.comparison_variance, others, sites.difference_variance
    )
    weights = np.where(is_source, lent, 1 - lent.sum(axis=-1, keepdims=True))
    weights = np.where(np.isnan(own.difference)[..., None], np.nan, weights)
    columns = {
        "weight": weights,
        "ratio_weight": np.where(has_ratio(own.status)[..., None], weights, np.nan),
        "effective_unexposed": sites.effective_unexposed,
        "effective_exposed": sites.effective_exposed,
        "gap": reasons(sites.status),
    }
    return _frame(axes, "kind", {"": columns}).drop(columns="kind")


def _network(axes: _Axes, differences: Floats, variances: Floats) -> pd.DataFrame:
    mean, spread = network_mean(differences, variances)
    columns: dict[str, Any] = {"sites": np.isfinite(differences).sum(axis=-1)}
    for name, values in ("mean", mean), ("spread", spread):
        columns |= zip((name, f"{name}_lower", f"{name}_upper"), values, strict=True)
    return _frame(axes, "kind", {"": columns}).drop(columns="kind")


def _frame(axes: _Axes, kind: str, parts: Mapping[str, _Columns]) -> pd.DataFrame:
    """Return one row for each combination of the axes' labels and each part."""
    shape = [len(labels) for labels in axes.values()]
    labelled = {**axes, kind: list(parts)}
    positions = np.indices([*shape, len(parts)])
    columns: dict[str, Any] = {
        name: pd.Series(list(labels)).array.take(position.ravel())
        for (name, labels), position in zip(labelled.items(), positions, strict=True)
    }
    for name in next(iter(parts.values())):
        values = [np.broadcast_to(part[name], shape) for part in parts.values()]
        columns[name] = np.stack(values, axis=-1).ravel()
    return pd.DataFrame(columns)
