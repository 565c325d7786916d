"""The coordinator's part: fit both cohorts in the same rounds, then ask for their profiles."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from pasc_omop.analyses import classes
from pasc_omop.analyses.labels import ALL_SITES
from pasc_omop.analyses.plan import Plan
from pasc_omop.analyses.slots import read_slots, released_counts
from pasc_omop.analyses.study import Findings
from pasc_omop.clinical.settings import ORGAN_SYSTEMS
from pasc_omop.disclosure import Declaration, Gate, Released
from pasc_omop.errors import InputError
from pasc_omop.methods import latent_classes
from pasc_omop.methods.latent_classes import LatentClassFit, Selection
from pasc_omop.methods.network import Arrays, Protocol, Request, together
from pasc_omop.reports.shares import with_share
from pasc_omop.studies.subphenotypes import recording
from pasc_omop.studies.subphenotypes.settings import (
    INDICATORS,
    MEASURED_BY,
    MEASUREMENTS,
    PROFILE,
    RECORDED_TOGETHER,
    SubphenotypeSettings,
)
from pasc_omop.studies.subphenotypes.site import ACUTE, MISC

_COHORT_NAMES = {MISC: "MIS-C", ACUTE: "Acute"}
#: No study is kept waiting longer than this for a model that BIC is not going to choose.
_USUAL_ROUNDS = 40
#: Class 0 is the whole cohort.
_PROFILE = Declaration(
    "profile", ("class_id", "heading", "item", "measured"), ("people", "people_with")
)
#: A characteristic that was measured in a smaller share of the children is "not measured".
_HARDLY_EVER = 0.05
_MAP = Declaration("class_map", ("cohort", "group"), ("people",), dict.fromkeys("xy", ("people",)))
_DISTANCES = Declaration(
    "class_distances", ("group", "other"), ("people",), {"fixation_index": ("people",)}
)
_COEFFICIENTS = Declaration(
    "coefficients",
    ("covariate", "class_id"),
    ("people",),
    dict.fromkeys(("log_odds", "log_odds_se"), ("people",)),
    decimals=6,
)


def _unless_refused(protocol: Protocol[Selection]) -> Protocol[Selection | InputError]:
    try:
        return (yield from protocol)
    except InputError as error:
        return error


def coordinate(plan: Plan, gate: Gate) -> Protocol[Findings]:
    settings = SubphenotypeSettings.parse(plan.settings)
    searches = [
        latent_classes.coordinate(
            list(items),
            counts,
            covariates=tuple(dict.fromkeys(covariates)),
            cohort=cohort,
            recording_rates=settings.recording_rates,
            recorded_together=[[i for i in group if i in items] for group in RECORDED_TOGETHER],
            seed=plan.seed,
            max_rounds=settings.max_rounds - 1,
            patience=_USUAL_ROUNDS - 1,
        )
        for cohort, items, counts, covariates in (
            (MISC, INDICATORS, settings.classes or settings.candidates, settings.covariates),
            (ACUTE, ORGAN_SYSTEMS, settings.acute_classes, ()),
        )
    ]
    selection, acute = yield from together(list(map(_unless_refused, searches)))
    if isinstance(selection, InputError):
        raise InputError(f"The MIS-C cohort cannot be divided into classes. {selection}")
    fit = selection.best
    classes.require_people(fit, gate)
    # Naming an item that nobody has would release a zero.
    notable = replace(fit.diagnostics, constant_items=())
    fits, cautions = {MISC: fit}, list(notable.warnings)
    if isinstance(acute, InputError) or acute.best.n_patients < gate.least_count:
        cautions.append(
            "Too few children, or too few sites, had acute COVID-19 for the comparison with it."
        )
    else:
        fits[ACUTE] = acute.best
        cautions += ["The acute COVID-19 classes had not converged."] * (not acute.best.converged)
    cautions += [f"The data cannot support {count} classes." for count in selection.skipped]

    asked = [Request(cohort, "profile", classes.model_arrays(fits[cohort])) for cohort in fits]
    totals = dict(zip(fits, (yield asked), strict=True))
    by_site = dict(zip(plan.sites, read_slots("classes", totals[MISC]), strict=True))
    rates = recording.rate_table(
        gate, plan.sites, {_COHORT_NAMES[cohort]: (fits[cohort], totals[cohort]) for cohort in fits}
    )
    measured = recording.measured_table(gate, plan.sites, totals[MISC])
    records_less = recording.items_by_site(rates.where(cohort=_COHORT_NAMES[MISC]))
    cautions += recording.cautions(records_less, measured, gate, settings)
    tables = [
        classes.selection_table(gate, selection),
        classes.share_table(gate, "class_shares", {ALL_SITES: totals[MISC]["expected"], **by_site}),
        *(classes.item_table(gate, f"{name}_classes", fits[name], INDICATORS) for name in fits),
        _profile(gate, totals[MISC], settings.profile_among_measured),
        measured,
        *([rates] if rates.rows else []),
        *_comparison(gate, totals),
        *([_coefficients(gate, fit)] if settings.covariates and fit.classes > 1 else []),
    ]
    figures = {
        "classes": fit.classes,
        "log_likelihood": tables[0].where(classes=fit.classes).row["log_likelihood"],
        "recording_rates": fit.n_rates > 0,
        "records_less": records_less,
        "converged": fit.converged,
        "people": tables[0].where(classes=fit.classes).row["people"],
    }
    return Findings(classes.model_arrays(fit), tables, figures, cautions)


def _profile(gate: Gate, totals: Arrays, among_measured: bool) -> Released:
    everyone = totals["expected"]
    measurements = dict(zip(MEASUREMENTS, totals["expected_measured"], strict=True))
    names = [(heading, *named) for heading, group in PROFILE.items() for named in group.items()]
    rows = []
    for (heading, column, name), having in zip(names, totals["expected_with"], strict=True):
        known = measurements[MEASURED_BY[column]] if column in MEASURED_BY else everyone
        some, whole = released_counts(gate, [known[0], everyone[0]])
        measured = bool(some >= _HARDLY_EVER * whole)
        # The gate withholds a count of zero.
        counts = np.column_stack([known if among_measured else everyone, having]).round() * measured
        rows += [(class_id, heading, name, measured, *both) for class_id, both in enumerate(counts)]
    table = pd.DataFrame(rows, columns=_PROFILE.columns)
    return with_share(gate.release(_PROFILE, table), "share", "people_with", "people")


def _comparison(gate: Gate, totals: Mapping[str, Arrays]) -> list[Released]:
    """Compare the groups of children assigned to each class, on the eight organ systems."""
    groups = [
        (_COHORT_NAMES[cohort], f"{_COHORT_NAMES[cohort]} {class_id}", people, having / people)
        for cohort, sums in totals.items()
        for class_id, (people, having) in enumerate(
            zip(sums["assigned"].round(), sums["assigned_with"].T.round(), strict=True), start=1
        )
        if people >= gate.least_count
    ]
    if len(groups) < 2:
        return []
    cohorts, names, sizes, prevalences = zip(*groups, strict=True)
    distances = latent_classes.fixation_index(
        pd.DataFrame(np.transpose(prevalences), columns=names)
    )
    points = latent_classes.classical_scaling(distances)
    pairs = pd.DataFrame(
        (names[one], names[other], min(sizes[one], sizes[other]), distances.iat[one, other])
        for one, other in combinations(range(len(names)), 2)
    ).set_axis(["group", "other", "people", "fixation_index"], axis="columns")
    return [
        gate.release(_MAP, points.assign(cohort=cohorts, group=names, people=sizes)),
        gate.release(_DISTANCES, pairs),
    ]


def _coefficients(gate: Gate, fit: LatentClassFit) -> Released:
    table = pd.DataFrame(
        {"log_odds": fit.coefficients.stack(), "log_odds_se": fit.coefficients_se.stack()}
    )
    table = table.rename_axis(["covariate", "class_id"]).reset_index()
    table = table[(table["class_id"] > 1) & table["covariate"].isin(fit.covariates)]
    people = table["class_id"].map(fit.class_shares * fit.n_patients).round()
    return gate.release(_COEFFICIENTS, table.assign(people=people))


def draw(plan: Plan, tables: Mapping[str, Released]) -> dict[str, str]:
    from pasc_omop.reports import figures

    return {"map": figures.labelled_points(tables["class_map"]) if "class_map" in tables else ""}
