"""The pediatric study's page and summary, made from released tables alone."""

from functools import partial
from pathlib import Path
from typing import Any

from pasc_omop.disclosure import Released
from pasc_omop.phenotyping.baselines import MODELS
from pasc_omop.phenotyping.phenotype import PhenotypeResult
from pasc_omop.reports.output import Provenance, Report, by_name
from pasc_omop.studies.pediatric.features import FAMILIES
from pasc_omop.studies.pediatric.model import PediatricManifest
from pasc_omop.studies.pediatric.settings import DIAGNOSES, PediatricSettings

#: The model and the outcome that a figure is for, unless its name says otherwise.
_HEADLINE = ("xgboost", "any")


def accuracy(tables: list[Released]) -> dict[str, Any]:
    """Return the headline figures of a validation, under the names that summary.json gives them."""
    areas = by_name(tables)["discrimination"].where(fold="all")
    figures: dict[str, Any] = {}
    for row in areas.rows:
        qualifiers = [name for name in (row["model"], row["outcome"]) if name not in _HEADLINE]
        if len(qualifiers) < 2:
            figures |= {"_".join([area, *qualifiers]): row[area] for area in ("auroc", "aupr")}
        if row["model"] == "xgboost":
            figures["_".join(["case_share", *qualifiers])] = row["case_share"]
        if not qualifiers:
            figures["auroc_interval"] = [row["auroc_lower"], row["auroc_upper"]]
    return figures


def headlines(result: PhenotypeResult) -> list[str]:
    summary, lines = result.summary, []
    if unfinished := result.counts["unfinished"]:
        left_out = (
            "" if summary["settings"]["keep_unfinished"] else ", and are not among the flagged"
        )
        lines.append(f"{unfinished:,} have unfinished windows{left_out}.")
    if "aupr" in summary:
        lines.append(
            f"For any PASC, on children not trained on: AUPR {summary['aupr']} "
            f"(share of cases {summary['case_share']:.3f}; {summary['aupr_counts_only']} from "
            f"counts alone), AUROC {summary['auroc']}."
        )
    return lines


def pediatric_report(
    tables: list[Released],
    provenance: Provenance,
    settings: PediatricSettings,
    manifest: PediatricManifest,
    held_out: bool,
) -> Report:
    """`held_out` says that the scores are from the fold models."""
    named = by_name(tables)
    flagged = {row["diagnosis"]: row for row in named["flagged"].rows}
    windows = {row["windows"]: row for row in named["unfinished"].rows}
    figures = {
        "people": windows["all"]["children"],
        "counted": flagged["all"]["children"],
        "probable": flagged["all"]["probable"],
        "probable_undiagnosed": flagged["none"]["probable"],
        "unfinished": windows["unfinished"]["children"],
        "probable_unfinished": windows["unfinished"]["probable"],
        "held_out": held_out,
        "threshold": settings.threshold,
        **(accuracy(tables) if "discrimination" in named else {}),
        "classes": list(manifest.classes),
        "cuts": len(manifest.cuts),
    }
    outcomes = {"any": "Any PASC", **{str(n): DIAGNOSES[n] for n in manifest.classes[1:]}}
    return Report(
        Path(__file__).with_name("report.html.j2"),
        named,
        figures,
        provenance,
        draw=partial(_draw, named, outcomes, settings),
        context={
            "settings": settings,
            "model": manifest,
            "flagged": flagged,
            "outcomes": outcomes,
            "diagnoses": DIAGNOSES,
            "families": FAMILIES,
            "models": MODELS,
        },
    )


def _draw(
    tables: dict[str, Released], outcomes: dict[str, str], settings: PediatricSettings
) -> dict[str, str]:
    from pasc_omop.reports import figures

    series = {"none": "No diagnosis", "diagnosed": "Diagnosed"}
    drawn = {
        "distribution": figures.score_histogram(
            tables["score_distribution"], series, settings.threshold, "Probability of any PASC"
        )
    }
    if "thresholds" in tables:
        curves = {label: tables["thresholds"].where(outcome=o) for o, label in outcomes.items()}
        drawn["roc"] = figures.rate_curves(curves, "false_alarm_rate", "recall")
        drawn["precision"] = figures.rate_curves(curves, "recall", "precision")
    return drawn
