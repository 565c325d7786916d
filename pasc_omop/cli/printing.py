"""What each command prints when it is done. Counts are exact: this is for the site's staff."""

import textwrap
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pasc_omop.clinical.cohorts import Cohort
    from pasc_omop.clinical.inspection import Inspection
    from pasc_omop.federation.status import NetworkStatus
    from pasc_omop.jobs.check import Check
    from pasc_omop.jobs.demo import Demo
    from pasc_omop.jobs.multisite import StudyResult
    from pasc_omop.studies.adult.study import AdultResult
    from pasc_omop.studies.pediatric.study import PediatricResult


def section(title: str, lines: Iterable[str]) -> None:
    if lines := list(lines):
        print(title, *lines, "", sep="\n")


def _wrapped(lead: str, text: str) -> str:
    hanging = " " * len(lead)
    return textwrap.fill(
        text, 100, initial_indent=lead, subsequent_indent=hanging, break_on_hyphens=False
    )


def bullets(sentences: Iterable[str]) -> Iterable[str]:
    return (_wrapped("  - ", sentence) for sentence in sentences)


def counted(rows: Iterable[tuple[int, str]]) -> Iterable[str]:
    return (_wrapped(f"{count:>12,}  ", text) for count, text in rows)


def print_cohorts(cohorts: Mapping[str, "Cohort"]) -> None:
    for name, cohort in cohorts.items():
        section(f"Cohort {cohort.cohort_id}, {name}: people left", [cohort.describe_attrition()])


def print_check(check: "Check") -> None:
    if check.inspection:
        _print_inspection(check.inspection)
    print_cohorts(check.cohorts)
    section("Cautions", bullets(check.inspection.cautions if check.inspection else []))
    section("Problems that stop every study", bullets(check.problems))
    verdicts = (
        f"{command}: can run."
        if check.can_run(command)
        else f"{command}: cannot run. {'See the problems above.' if check.problems else obstacle}"
        for command, obstacle in check.obstacles.items()
    )
    section("Studies", bullets(verdicts))
    print("Ready." if check.ready else "Not ready: no study can run.")


def _print_inspection(found: "Inspection") -> None:
    print(f"The data ends on {found.data_end}.\n")
    section(
        "Rows that each concept set matched",
        counted(
            (rows, name + (f" (`concept` lacks {absent} of its ids)" if absent else ""))
            for name, rows, absent in found.concept_sets.itertuples(index=False)
        ),
    )
    section(
        "SARS-CoV-2 tests",
        counted(
            (tests, f"{method}, {result}")
            for method, result, tests in found.test_results.itertuples(index=False)
        ),
    )
    section(
        "The commonest SARS-CoV-2 results that could not be read",
        counted(
            (tests, f"{phrase!r}, with value_as_concept_id {concept_id}")
            for concept_id, phrase, tests in found.unread_results.itertuples(index=False)
        ),
    )
    section("Irregular data: people who", counted(found.irregularities.itertuples(index=False)))


def _mark(summary: Mapping[str, object]) -> str:
    return " (trial run)" if summary["trial"] else " (synthetic)" if summary["synthetic"] else ""


def _print_report(page: Path | None) -> None:
    if page:
        print(f"Report: {page}")


def print_adult(result: "AdultResult") -> None:
    summary = result.summary
    print(
        f"Scored {result.people:,} adults{_mark(summary)}: {result.probable:,} are flagged as "
        f"probable Long COVID, {result.probable_uncoded:,} of them with no code for it."
    )
    if (ppv := summary["ppv_uncoded"]) is not None:
        print(f"Estimated PPV among those with no code: {ppv:.0%}.")
    if (prevalence := summary["corrected_prevalence"]) is not None:
        lower, upper = summary["corrected_prevalence_interval"]
        print(f"Corrected prevalence: at least {prevalence:.1%} ({lower:.1%} to {upper:.1%}).")
    if "auroc_person" in summary:
        print(
            f"AUROC on people not trained on: {summary['auroc_person']} by person, "
            f"{summary['auroc_window']} by window, "
            f"{summary['auroc_window_with_visit']} by window with a visit."
        )
    _print_report(result.report)


def print_pediatric(result: "PediatricResult") -> None:
    summary = result.summary
    print(
        f"Scored {result.people:,} children{_mark(summary)}: {result.probable:,} are at or over "
        f"the threshold of {summary['threshold']}, {result.undiagnosed:,} of them undiagnosed."
    )
    if result.unfinished:
        left_out = "" if summary["settings"]["keep_unfinished"] else ", and are in neither count"
        print(f"{result.unfinished:,} have unfinished windows{left_out}.")
    if "aupr" in summary:
        print(
            f"For any PASC, on children not trained on: AUPR {summary['aupr']} "
            f"(share of cases {summary['case_share']:.3f}; {summary['aupr_counts_only']} from "
            f"counts alone), AUROC {summary['auroc']}."
        )
    _print_report(result.report)


def print_study(result: "StudyResult") -> None:
    summary = result.summary
    print(
        f"Fitted {summary['classes']} classes to about {summary['people']:,} children"
        f"{_mark(summary)} in {summary['rounds']} rounds."
    )
    section("Cautions", bullets(summary["cautions"]))
    _print_report(result.report)


def print_status(found: "NetworkStatus", report: Path) -> None:
    section("Files that cannot be used", (f"  {problem}" for problem in found.problems))
    awaited = ", ".join(found.awaited) or "the coordinator"
    if found.finished:
        print(f"Finished, in {found.round} rounds. Report: {report / 'report.html'}")
    elif found.round:
        print(f"Round {found.round}. Waiting for {awaited}.")
    else:
        print(f"Joining. Waiting for {awaited}.")


def print_demo(result: "Demo") -> None:
    print("Adults: trained at the first hospital")
    print_adult(result.trained)
    print("\nAdults: scored at the second")
    print_adult(result.scored)
    found = result.uncoded_auroc
    print(
        "Among its people with no Long COVID code, the AUROC against the simulator's truth is "
        f"{found.estimate:.3f} ({found.lower:.3f} to {found.upper:.3f})."
    )
    print("\nChildren: trained at the first hospital")
    print_pediatric(result.children_trained)
    print("\nChildren: scored at the second")
    print_pediatric(result.children_scored)
    for name, study in result.network.items():
        print(f"\nThe {name} study, through a shared folder")
        print_study(study)
    print(f"\nOpen {result.index}")
