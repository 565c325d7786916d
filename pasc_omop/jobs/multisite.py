"""A study across sites, on databases that one process can reach."""

import logging
import secrets
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pasc_omop.analyses.study import coordinators_gate, network_report
from pasc_omop.clinical.cohorts import stage_cohorts
from pasc_omop.database.engines import Address
from pasc_omop.database.results import Run
from pasc_omop.errors import InputError
from pasc_omop.files import PathLike
from pasc_omop.jobs.plans import Extract, load_study, make_plan, take_extract
from pasc_omop.jobs.runs import publishing, report_folder
from pasc_omop.jobs.settings import Settings
from pasc_omop.methods.network import InProcess, converse
from pasc_omop.reports.output import Report

logger = logging.getLogger(__name__)

#: Each site's database by its name, or one database: a single site, or with `site_column` several.
Sites = Mapping[str, Address] | Address


@dataclass(frozen=True)
class StudyResult:
    #: What summary.json holds. It has passed the disclosure gate.
    summary: dict[str, Any]
    #: The page, if a folder was given for it.
    report: Path | None


def run(
    name: str, /, sites: Sites, *, out: PathLike | None = None, settings: Settings | None = None
) -> StudyResult:
    """Run a study across sites, and publish each patient's result at their own site."""
    study, folder, settings = load_study(name), report_folder(out), settings or Settings()
    named = dict(sites) if isinstance(sites, Mapping) else {"Site": sites}
    if settings.site_column and len(named) > 1:
        raise InputError("--site-column divides one database. Give it with --db, not with --site.")
    settings.check_sites(named)
    plan = make_plan(name, list(named), settings)
    if not settings.site_column:
        study.design(plan)
    with ExitStack() as stack:
        opened: list[tuple[Run, Extract]] = []
        for site_name, db in named.items():
            logger.info("Preparing %s", site_name)
            try:
                site, run = stack.enter_context(publishing(db, settings.at(site_name), name))
                opened.append((run, take_extract(study, plan, site, run, site_name)))
            except InputError as error:
                raise InputError(
                    f"{site_name}: {error}" if len(named) > 1 else str(error)
                ) from None
        metadata = [about for _, extract in opened for about in extract.metadata]
        if not any(extract.people for _, extract in opened):
            _, first = opened[0]
            raise InputError(
                f"No site has anyone to study. {first.cohorts[0].obstacle}\n"
                f"{first.cohorts[0].describe_attrition()}"
            )
        plan = make_plan(name, [about.name for about in metadata], settings)
        design, gate = study.design(plan), coordinators_gate(plan, metadata)
        parts = [
            study.site_part(design, plan, run.workspace, extract.names, gate)
            for run, extract in opened
        ]
        network = InProcess(parts)
        findings = converse(study.coordinate(design, gate), network)

        report = network_report(
            study, plan, metadata, findings, network.rounds, secrets.token_hex(6)
        )
        files = report.render() if folder else {}
        logger.info("Publishing each patient's class")
        for part, (run, extract) in zip(parts, opened, strict=True):
            stage_cohorts(run, *extract.cohorts)
            part.stage(run, findings.model)
            run.settings["study_run_id"] = report.provenance.run_id
        for run, _ in opened:
            run.publish()
    return StudyResult(report.summary, Report.write(folder, files) if folder else None)
