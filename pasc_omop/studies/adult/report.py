"""The adult study's page and summary, made from released tables alone."""

from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import Any

from pasc_omop.disclosure import Released
from pasc_omop.methods.evaluation import Interval
from pasc_omop.phenotyping.phenotype import PhenotypeResult
from pasc_omop.reports.output import Provenance, Report, by_name
from pasc_omop.studies.adult import estimates, flags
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


def headlines(result: PhenotypeResult) -> list[str]:
    summary, lines = result.summary, []
    if (ppv := summary["ppv_uncoded"]) is not None:
        lines.append(f"Estimated PPV among the undiagnosed: {ppv:.0%}.")
    if (prevalence := summary["corrected_prevalence"]) is not None:
        lower, upper = summary["corrected_prevalence_interval"]
        lines.append(
            f"Corrected prevalence: at least {prevalence:.1%} ({lower:.1%} to {upper:.1%})."
        )
    if "auroc_person" in summary:
        areas = (f"{summary[f'auroc_{unit}']} {words.lower()}" for unit, words in UNITS.items())
        lines.append(f"AUROC on people not trained on: {', '.join(areas)}.")
    return lines


def _with_interval(name: str, found: Interval | None) -> dict[str, Any]:
    estimate, *limits = astuple(found) if found else (None, None, None)
    return {name: estimate, f"{name}_interval": limits}


def adult_report(
    tables: list[Released],
    provenance: Provenance,
    settings: AdultSettings,
    manifest: AdultManifest,
    threshold: float,
    thresholds: flags.Thresholds,
) -> Report:
    named = by_name(tables)
    prevalence = {row["comparison"]: row for row in named["prevalence"].rows}
    # The training site's sensitivity holds only at its own threshold.
    trained = manifest.detection if threshold == manifest.threshold else None
    corrected = estimates.corrected_prevalence(named["prevalence"], trained)
    figures = {
        **{name: named["flags"].row[name] for name in ("people", "probable", "probable_uncoded")},
        **_with_interval("ppv_uncoded", estimates.ppv_uncoded(named["flags"], corrected)),
        "threshold": threshold,
        "flag_thresholds": {band: thresholds.get(band) for band in flags.BANDS},
        **(accuracy(tables) if "discrimination" in named else {}),
        **_with_interval("corrected_prevalence", corrected.interval if corrected else None),
        "excess_flagged": prevalence["equal_windows"]["corrected"],
        "prevalence": prevalence,
    }
    before = f"{settings.historical_start.year} to {settings.historical_end.year}"
    return Report(
        Path(__file__).with_name("report.html.j2"),
        named,
        figures,
        provenance,
        draw=partial(_draw, named, threshold, before),
        context={
            "settings": settings,
            "model": manifest,
            "units": UNITS,
            "before": before,
            "corrected": corrected,
            "band_days": flags.band_days(settings.window_days),
        },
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
