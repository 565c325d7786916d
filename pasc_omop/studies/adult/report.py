"""The adult study's page and summary, made from released tables alone."""

from functools import partial
from pathlib import Path
from typing import Any

from pasc_omop.disclosure import Released
from pasc_omop.reports.output import Provenance, Report, by_name
from pasc_omop.studies.adult.model import AdultManifest
from pasc_omop.studies.adult.settings import AdultSettings

UNITS = {
    "person": "By person",
    "window": "By window",
    "window_with_visit": "By window with a visit",
}


def accuracy(tables: list[Released]) -> dict[str, Any]:
    """Return the headline figures of a validation, under the names that summary.json gives them."""
    named = by_name(tables)
    figures = {"labelled": named["labels"].row["labelled"]}
    for unit in UNITS:
        row = named["discrimination"].where(unit=unit, grouping="All").row
        figures[f"auroc_{unit}"] = row["auroc"]
        figures[f"auroc_{unit}_interval"] = [row["auroc_lower"], row["auroc_upper"]]
    return figures


def adult_report(
    tables: list[Released],
    provenance: Provenance,
    settings: AdultSettings,
    manifest: AdultManifest,
    threshold: float,
) -> Report:
    named = by_name(tables)
    prevalence = {row["comparison"]: row for row in named["prevalence"].rows}
    figures = {
        "people": prevalence["all_windows"]["people"],
        "probable": prevalence["all_windows"]["over_threshold"],
        "threshold": threshold,
        **(accuracy(tables) if "discrimination" in named else {}),
        "corrected_prevalence": prevalence["equal_windows"]["corrected"],
        "prevalence": prevalence,
        "model_run_id": manifest.provenance.get("run_id"),
    }
    before = f"{settings.historical_start.year} to {settings.historical_end.year}"
    return Report(
        Path(__file__).with_name("report.html.j2"),
        named,
        figures,
        provenance,
        draw=partial(_draw, named, threshold, before),
        context={"settings": settings, "model": manifest, "units": UNITS, "before": before},
    )


def _draw(tables: dict[str, Released], threshold: float, before: str) -> dict[str, str]:
    from pasc_omop.reports import figures

    scores = tables["score_distribution"]
    drawn = {
        "controls": figures.score_histogram(
            scores, {"matched_historical": before, "matched_study": "After COVID-19"}, threshold
        ),
        "distribution": figures.score_histogram(scores, {"cohort": "The cohort"}, threshold),
        "timeline": figures.share_over_time(tables["by_window"], "window_start"),
    }
    if "thresholds" in tables:
        curves = {label: tables["thresholds"].where(unit=unit) for unit, label in UNITS.items()}
        drawn["threshold"] = figures.threshold_choice(curves[UNITS["person"]], threshold)
        drawn["roc"] = figures.rate_curves(curves, "false_alarm_rate", "recall")
    return drawn
