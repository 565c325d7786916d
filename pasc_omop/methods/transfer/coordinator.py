"""The coordinator's part: two rounds, shared by all classes, and the tidy frames made from them.

A missing number is NaN, and the `gap` beside it is the reason that it is not estimable.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pasc_omop.errors import InputError
from pasc_omop.methods.arrays import Flags, Floats
from pasc_omop.methods.network import Protocol, Request, together
from pasc_omop.methods.transfer.borrowing import network_mean, source_weights, typical_effect
from pasc_omop.methods.transfer.estimates import (
    Estimates,
    Evidence,
    log_ratio_error,
    read_evidence,
    risk_difference,
    weighted_sum,
)
from pasc_omop.methods.transfer.plan import (
    MODELS,
    RESIDUALS,
    Status,
    TransferPlan,
    has_difference,
    has_ratio,
    layout,
    reasons,
)

_SAFE_MULTIPLE = 1.5  # of `least_events`, in exposed events expected without any effect
_TYPICAL = ("typical_difference", "typical_lower", "typical_upper")

_Axes = Mapping[str, Sequence[Hashable]]
_Columns = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class TransferResult:
    """Tidy frames, in which `site` is the target.

    `effects` has a row for each site, class_id, outcome and estimator (`target_only`,
    `transfer`). For the plan's detailed outcomes, `sources` has one for each source and stage
    (`raw`, `standardised`, `cumulative`), and `weights` one for each source. In both the target
    is listed as a source too. `network` has one for each class_id and detailed outcome.
    """

    effects: pd.DataFrame
    sources: pd.DataFrame
    weights: pd.DataFrame
    network: pd.DataFrame
    #: What the frames were made from, shaped (views, classes, outcomes, sites).
    evidence: Evidence


@dataclass(frozen=True, eq=False)
class Totals:
    """The detailed outcomes' `effects` and `network`, for all classes together."""

    effects: pd.DataFrame
    network: pd.DataFrame


def coordinate(plan: TransferPlan) -> Protocol[TransferResult]:
    """Estimate every target's effect, for each class and outcome. Run it with `converse`."""
    evidence = yield from together([_one_class(plan, cohort) for cohort in plan.cohorts])
    return _tabulate(plan, evidence)


def _one_class(plan: TransferPlan, cohort: str) -> Protocol[Evidence]:
    sizes, targets = {"layout": layout(plan)}, plan.target_slots
    (models,) = yield [Request(cohort, MODELS, sizes)]
    status = np.rint(models["status"]).astype(int)
    # A site's weight is at least a half, so less means that no site sent a model. The zero
    # coefficients then predict a constant, which leaves plain inverse-propensity weighting.
    weight = np.maximum(models["coefficient_weight"], 0.5)
    arrays = {
        "coefficients": models["coefficient_sum"] / weight[:, None],
        "target_means": models["covariate_means"][targets],
        "target_present": has_difference(status[targets]).any(axis=1).astype(float),
    }
    (residuals,) = yield [Request(cohort, RESIDUALS, sizes | arrays)]
    return read_evidence(status, residuals, targets)


def _tabulate(plan: TransferPlan, by_class: Sequence[Evidence]) -> TransferResult:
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
    typical = np.full((len(_TYPICAL), *own.status.shape), np.nan)
    typical[..., : plan.detailed] = typical_effect(
        sites.difference[few], sites.difference_variance[few], ~is_source, own.difference_mix[few]
    )
    blank, found = dict.fromkeys(_TYPICAL, np.nan), dict(zip(_TYPICAL, typical, strict=True))
    effects = {
        "target_only": {**_columns(own), "sources": 0, **shared, **blank},
        "transfer": {**_columns(own, sites, is_source), "sources": offered, **shared, **found},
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
            ("target_only", risk_difference(own), np.full_like(found, np.nan)),
            ("transfer", risk_difference(own, sites, is_source), found),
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
    borrowed = risk_difference(own, sites, used)
    columns = Estimates.of(own, borrowed).columns()
    empty = np.isin(own.status, [Status.NO_EVENTS_IN_ARM, Status.NO_EVENTS])
    return columns | {
        "no_events_in_arm": np.logical_or(columns["no_events_in_arm"], empty),
        "se_log_rr": log_ratio_error(own, borrowed),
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
