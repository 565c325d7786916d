"""Latent classes in a study: a database's patterns under a model, and the model's tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pasc_omop.analyses.slots import released_counts
from pasc_omop.database.templates import Name
from pasc_omop.database.workspace import Workspace
from pasc_omop.disclosure import Declaration, Gate, Released
from pasc_omop.errors import InputError
from pasc_omop.methods.arrays import Floats
from pasc_omop.methods.latent_classes import ClassModel, LatentClassFit, Selection, SitePatterns
from pasc_omop.methods.network import Arrays
from pasc_omop.reports.shares import with_share

#: What a site's answers to the latent class engine hold.
SEARCH_STATISTICS = {
    "totals": "Masked: the number of patients, and of those with each item, and the "
    "log-likelihood without classes.",
    "gradient": "Masked: for each trial model, the log-likelihood, its gradient, and the expected "
    "numbers of patients in each class and with each item.",
    "hessian": "Masked: the same, with second derivatives.",
    "summary": "Masked: for the final model, the log-likelihood, entropy, information matrix and "
    "expected class sizes.",
}
_SELECTION = Declaration(
    "selection",
    labels=("classes", "n_parameters", "converged"),
    counts=("people",),
    statistics=dict.fromkeys(
        ("log_likelihood", "aic", "bic", "entropy", "mean_top_posterior"), ("people",)
    ),
)


def model_arrays(fit: LatentClassFit, name: str = "model") -> dict[str, Floats]:
    return {f"{name}_{field}": values for field, values in fit.model.arrays().items()}


def read_model(arrays: Arrays, name: str = "model") -> ClassModel:
    keys = {field.name: f"{name}_{field.name}" for field in fields(ClassModel)}
    try:
        return ClassModel(**{field: arrays[key] for field, key in keys.items() if key in arrays})
    except TypeError:
        raise InputError("A request lacks its model. Start the study again.") from None


@dataclass(frozen=True)
class Patterns:
    """A database's distinct patterns of one cohort. `rows` has pattern, site and people."""

    rows: pd.DataFrame
    engine: SitePatterns

    @classmethod
    def of(
        cls, rows: pd.DataFrame, answers: Any, items: Sequence[str], cohort: str, **more: Any
    ) -> "Patterns":
        counts, site = rows["people"].to_numpy(float), rows["site"].to_numpy(object)
        return cls(
            rows, SitePatterns(answers, items, counts=counts, site=site, cohort=cohort, **more)
        )

    def posterior(self, model: ClassModel) -> Floats:
        return self.engine.posterior(model).to_numpy()

    def classify(self, workspace: Workspace, members: str, model: ClassModel) -> Name:
        """Return, as SQL, the rows of `members` with their likeliest class and its probability."""
        posterior, name = self.posterior(model), f"{members}_class"
        assigned = {
            "pattern": self.rows["pattern"].to_numpy(np.int64),
            "class_id": posterior.argmax(axis=1) + 1,
            "probability": posterior.max(axis=1),
        }
        workspace.upload(name, pa.table(assigned))
        tables = {"members": workspace.table(members), "assigned": workspace.table(name)}
        return Name(f"(\n{workspace.render('clinical/classified', **tables)}\n)")


def require_people(fit: LatentClassFit, gate: Gate) -> None:
    if fit.n_patients < gate.least_count:
        raise InputError(
            f"The sites together have fewer than {gate.least_count} patients, which is too few to "
            "report on. Add sites."
        )


def selection_table(gate: Gate, selection: Selection) -> Released:
    """Return each fit's criteria, and if recording rates are in force, its BIC without them."""
    people = round(selection.best.n_patients)

    def bic(among: Selection) -> list[float]:
        # The exact BIC, less the AIC, would give the exact number of people.
        return [fit.bic_among(released_counts(gate, people).item()) for fit in among.fits.values()]

    table = selection.table.reset_index().assign(people=people, bic=bic(selection))
    if selection.plain is None:
        return gate.release(_SELECTION, table)
    declaration = replace(
        _SELECTION, statistics={**_SELECTION.statistics, "bic_without_rates": ("people",)}
    )
    return gate.release(declaration, table.assign(bic_without_rates=bic(selection.plain)))


def item_table(gate: Gate, name: str, fit: LatentClassFit, labels: Mapping[str, str]) -> Released:
    """Return each item's prevalence in each class, where enough people are expected both ways."""
    both = ("people_with", "people_without")
    # With one class a share is a plain ratio, whose decimals would spell out its counts.
    declaration = Declaration(
        name,
        ("class_id", "item"),
        ("people", *both),
        {"share": both, "share_se": both},
        decimals=6 if fit.classes > 1 else 2,
    )
    table = pd.DataFrame({"share": fit.prevalence.stack(), "share_se": fit.prevalence_se.stack()})
    table = table.rename_axis(["item", "class_id"]).reset_index()
    people = table["class_id"].map(fit.class_shares * fit.n_patients)
    return gate.release(
        declaration,
        table.assign(
            item=table["item"].map(lambda item: labels.get(item, item)),
            people=people.round(),
            people_with=(people * table["share"]).round(),
            people_without=(people * (1 - table["share"])).round(),
        ),
    )


def share_table(gate: Gate, name: str, counts: Mapping[str, Floats]) -> Released:
    """Return each class's share at each site, from the site's total followed by its classes'."""
    declaration = Declaration(name, ("site", "class_id"), ("people", "in_class"))
    table = pd.DataFrame(
        (site, class_id, np.round(row[0]), np.round(in_class))
        for site, row in counts.items()
        for class_id, in_class in enumerate(row[1:], start=1)
    ).set_axis([*declaration.labels, *declaration.counts], axis="columns")
    return with_share(gate.release(declaration, table), "share", "in_class", "people")


def classes_headline(summary: Mapping[str, Any]) -> str:
    return (
        f"Fitted {summary['classes']} classes to about {summary['people']:,} children in "
        f"{summary['rounds']} rounds."
    )
