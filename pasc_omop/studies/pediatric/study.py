"""The two jobs of the pediatric study: train a model at a site, and score a site with one."""

import logging
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xgboost

from pasc_omop.clinical.cohorts import Cohort, stage_cohorts
from pasc_omop.clinical.inspection import gaps
from pasc_omop.clinical.site import Site
from pasc_omop.database.results import Run
from pasc_omop.disclosure import Released
from pasc_omop.errors import InputError
from pasc_omop.reports.output import Provenance, Report
from pasc_omop.studies import model_use
from pasc_omop.studies.pediatric import cautions, features, population, report, scoring, validation
from pasc_omop.studies.pediatric.cohort import Labels, build_cohort
from pasc_omop.studies.pediatric.model import PediatricManifest, PediatricModel
from pasc_omop.studies.pediatric.settings import PediatricSettings
from pasc_omop.studies.pediatric.training import train
from pasc_omop.studies.provenance import describe_run

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PediatricResult:
    #: Exact counts, for use at the site: the cohort, those at or over the threshold, and those of
    #: them with no diagnosis.
    people: int
    probable: int
    undiagnosed: int
    #: What summary.json holds. It has passed the disclosure gate.
    summary: dict[str, Any]
    #: The page, if a folder was given for it.
    report: Path | None


def train_children(
    site: Site, run: Run, settings: PediatricSettings, folder: Path, out: Path | None
) -> PediatricResult:
    if settings.use_site and not site.settings.site_column:
        raise InputError("pediatric.use_site needs each child's hospital. Set site_column too.")
    cohort = _start(site, run, settings)
    labels = Labels.counted(site, settings)
    if labels.obstacle:
        raise InputError(f"{labels.obstacle}\n{cohort.describe_attrition()}")
    domains = features.build_events(site.workspace, settings)
    training = train(site, settings, labels.classes)
    logger.info("Explaining the model")
    tables = validation.describe_validation(site.gate, training, settings.threshold)

    filled_share = features.filled_share(
        site.workspace, training.scorer.packed, training.layout.cuts
    )
    manifest = PediatricManifest(
        synthetic=site.is_simulated(),
        provenance={},
        classes=training.classes,
        definition=settings.definition,
        index_rule=settings.index_rule,
        cuts=list(training.layout.cuts),
        sites=list(training.layout.sites),
        # In twentieths, so that a small cohort's count cannot be worked out.
        filled_share=round(filled_share * 20) / 20,
        local_codes=training.local_codes,
    )
    found = cautions.of_model(manifest) + cautions.of_site(manifest, domains, 0, filled_share)
    provenance = describe_run(site, run, settings, gaps(site) + found)
    trained = {**report.accuracy(tables), "chosen": training.chosen, **provenance.shared()}
    model = PediatricModel(manifest.model_copy(update={"provenance": trained}), training.booster)

    results = _score(
        site, run, settings, cohort, model.manifest, training.scorer, tables, provenance
    )
    # Rendered first, so that nothing is left to fail between the model and its scores.
    files = results.render() if out else {}
    return _publish(run, results, files, out, model.saving(folder))


def score_children(
    site: Site, run: Run, settings: PediatricSettings, model: PediatricModel, out: Path | None
) -> PediatricResult:
    manifest, workspace = model.manifest, site.workspace
    settings = model_use.as_trained("pediatric", settings, manifest.definition)
    # The paper's rule needs the diagnosis, which must have no part in a score.
    settings = settings.model_copy(update={"index_rule": "first_test"})
    run.settings["pediatric"] = settings.model_dump(mode="json")
    cohort = _start(site, run, settings)
    domains = features.build_events(workspace, settings)
    features.upload_cuts(workspace, manifest.cuts)
    clashing = model_use.clashing_ids(workspace, "pediatric/cut", manifest.local_codes)
    features.build_vectors(workspace, manifest.layout, without=clashing)
    filled_share = features.filled_share(workspace, manifest.layout, manifest.cuts)
    unusable = [cut.concept_name for cut in manifest.cuts if cut.concept_id in clashing]
    # What is true of all of a handful of children is true of each.
    enough = cohort.people >= site.settings.least_count
    found = [
        *gaps(site),
        *cautions.of_model(manifest),
        *(cautions.of_site(manifest, domains, cohort.people, filled_share) if enough else []),
        *model_use.clash_cautions(unusable),
    ]
    provenance = describe_run(site, run, settings, found)
    results = _score(
        site, run, settings, cohort, manifest, scoring.Scorer.of(model), [], provenance
    )
    return _publish(run, results, results.render() if out else {}, out)


def _start(site: Site, run: Run, settings: PediatricSettings) -> Cohort:
    run.versions["XGBoost"] = xgboost.__version__
    site.build()
    cohort = build_cohort(site, settings)
    if obstacle := cohort.obstacle:
        raise InputError(f"{obstacle} Run `pasc-omop check`.\n{cohort.describe_attrition()}")
    return cohort


def _score(
    site: Site,
    run: Run,
    settings: PediatricSettings,
    cohort: Cohort,
    manifest: PediatricManifest,
    scorer: scoring.Scorer,
    tables: list[Released],
    provenance: Provenance,
) -> Report:
    workspace = site.workspace
    stage_cohorts(run, cohort)
    scoring.score(run, scorer, settings)
    probable = f"p_pasc + p_misc >= {workspace.backend.dialect.literal(settings.threshold)}"
    run.counts["probable"] = workspace.count("pediatric/score", probable)
    run.counts["probable_undiagnosed"] = workspace.count(
        "pediatric/score", f"{probable} AND diagnosis = 'none'"
    )
    run.settings["model"] = {"run_id": manifest.provenance.get("run_id")}
    years = range(settings.start.year, site.data_end.year + 1)
    described = population.describe_population(site, settings.threshold, years)
    tables = [cohort.released_attrition(site.gate), *described, *tables]
    return report.pediatric_report(tables, provenance, settings, manifest)


def _publish(
    run: Run,
    results: Report,
    files: dict[str, bytes],
    out: Path | None,
    saving: AbstractContextManager[None] | None = None,
) -> PediatricResult:
    page = model_use.publish(run, results, files, out, saving)
    return PediatricResult(
        people=run.counts["pediatric_cohort"],
        probable=run.counts["probable"],
        undiagnosed=run.counts["probable_undiagnosed"],
        summary=results.summary,
        report=page,
    )
