"""The coordinator's part: the classes, then every site's effects, in the fewest rounds."""

from dataclasses import replace
from typing import Any, TypeVar

from pasc_omop.analyses import classes
from pasc_omop.analyses.plan import Plan
from pasc_omop.analyses.study import Findings
from pasc_omop.disclosure import Gate
from pasc_omop.errors import InputError
from pasc_omop.methods import latent_classes, transfer
from pasc_omop.methods.network import Arrays, Protocol, Request, together
from pasc_omop.reports.output import by_name
from pasc_omop.studies.demand import description, effects
from pasc_omop.studies.demand.design import Design
from pasc_omop.studies.demand.site import ADJUSTED, COHORT

_Result = TypeVar("_Result")


def _carrying(model: Arrays, protocol: Protocol[_Result]) -> Protocol[_Result]:
    """Add the model to every request, so that a site can classify its children and keep nothing."""
    try:
        requests = next(protocol)
        while True:
            totals = yield [replace(asked, arrays={**asked.arrays, **model}) for asked in requests]
            requests = protocol.send(totals)
    except StopIteration as end:
        result: _Result = end.value
        return result


def _describe() -> Protocol[Arrays]:
    (totals,) = yield [Request(COHORT, "describe", {})]
    return totals


def coordinate(plan: Plan, gate: Gate) -> Protocol[Findings]:
    design = Design.of(plan)
    try:
        selection = yield from latent_classes.coordinate(
            design.conditions,
            design.settings.classes,
            cohort=COHORT,
            seed=plan.seed,
            starts=design.settings.starts,
            tolerance=design.settings.tolerance,
            max_rounds=design.settings.max_rounds - 2,
        )
    except InputError as error:
        raise InputError(f"The children cannot be divided into classes. {error}") from None
    fit = selection.best
    classes.require_people(fit, gate)
    model = classes.model_arrays(fit)
    steps: list[Protocol[Any]] = [
        _describe(),
        transfer.coordinate(design.transfer_plan(gate.least_count)),
    ]
    adjusted = design.adjusted_conditions(fit.prevalence)
    carried = model | {ADJUSTED: adjusted.astype(float)}
    totals, estimates = yield from _carrying(carried, together(steps))

    chosen = classes.selection_table(gate, selection)
    shares, *described = description.describe(gate, design, totals, adjusted)
    estimated = effects.release(gate, design, estimates, shares)
    tables = [
        chosen,
        classes.item_table(gate, "class_conditions", fit, {}),
        shares,
        *described,
        *estimated,
    ]
    # Among some 200 conditions, some are always absent from a class or from everyone.
    notable = replace(fit.diagnostics, boundary=(), constant_items=())
    figures = {
        "classes": fit.classes,
        "log_likelihood": chosen.row["log_likelihood"],
        "converged": fit.converged,
        "people": chosen.row["people"],
        "target": design.target,
        **effects.headline(design, by_name(estimated)),
    }
    return Findings(model, tables, figures, list(notable.warnings))
