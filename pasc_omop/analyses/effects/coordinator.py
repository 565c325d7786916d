"""The coordinator's part: a stage for the classes, and then one for every site's effects."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pasc_omop.analyses import classes
from pasc_omop.analyses.effects import description, estimates
from pasc_omop.analyses.effects.design import ADJUSTED, EffectDesign
from pasc_omop.analyses.study import Findings
from pasc_omop.disclosure import Gate, Released
from pasc_omop.methods import transfer
from pasc_omop.methods.network import Protocol, Request, next_stage, one_round, together
from pasc_omop.reports.output import by_name


def coordinate(design: EffectDesign, gate: Gate) -> Protocol[Findings]:
    selection = yield from design.strata.fit(gate)
    fit = selection.best
    model, adjusted = classes.model_arrays(fit), design.adjusted_conditions(fit.prevalence)
    steps: list[Protocol[Any]] = [
        one_round(Request(design.strata.cohort.key, "describe", {})),
        transfer.coordinate(design.transfer_plan(gate.least_count)),
    ]
    totals, found = yield from next_stage(
        model | {ADJUSTED: adjusted.astype(float)}, together(steps)
    )

    chosen = classes.selection_table(gate, selection)
    shares = classes.share_table(gate, design.sites, totals["children"], totals["by_site_classes"])
    tables = [
        chosen,
        classes.item_table(gate, "class_conditions", fit, design.strata),
        shares,
        *description.characteristics(gate, design, totals),
        *description.diagnostics(gate, design, totals, adjusted),
        *estimates.release(gate, design, found, shares),
    ]
    figures = classes.fit_figures(fit, chosen) | estimates.headline(design, by_name(tables))
    # Among some 200 conditions, some are always absent from a class or from everyone.
    notable = replace(fit.diagnostics, boundary=(), constant_items=())
    return Findings(model, tables, figures, list(notable.warnings))


def draw(tables: Mapping[str, Released]) -> dict[str, str]:
    """Return a funnel of negative controls, by the name of its site."""
    from pasc_omop.reports import figures

    controls = tables["effects"].where(negative_control=True, estimator="transfer")
    return figures.funnels(controls, tables["calibration"].where(estimator="transfer"))
