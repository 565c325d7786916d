"""The two jobs of the adult study: train a model at a site, and score a site with one."""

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
from pasc_omop.studies.adult import cohort as cohorts
from pasc_omop.studies.adult import population, report, scoring, validation
from pasc_omop.studies.adult.coverage import Coverage
from pasc_omop.studies.adult.model import AdultManifest, AdultModel, Feature
from pasc_omop.studies.adult.settings import AdultSettings
from pasc_omop.studies.adult.training import Training, train
from pasc_omop.studies.provenance import describe_run

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class AdultResult:
    #: Exact counts, for use at the site.
    people: int
    probable: int
    #: What summary.json holds. It has passed the disclosure gate.
    summary: dict[str, Any]
    #: The page, if a folder was given for it.
    report: Path | None


def train_adults(
    site: Site, run: Run, settings: AdultSettings, folder: Path, out: Path | None
) -> AdultResult:
    run.versions["XGBoost"] = xgboost.__version__
    site.build()
    cohort = cohorts.build_cohort(site, settings)
    labels = cohorts.build_labels(site, settings)
    if obstacle := cohorts.training_obstacle(labels, settings, site.settings.least_count):
        raise InputError(f"{obstacle}\n{cohort.describe_attrition()}")
    run.counts["labelled"] = labels.labelled

    training = train(site, settings, labels)
    threshold = settings.threshold or validation.choose_threshold(training)
    tables = validation.describe_validation(site.gate, training, labels, threshold)
    coverage = scoring.build_features(site.workspace, training.layout, settings)
    filled_share = round(coverage.filled_share, 2)
    provenance = describe_run(site, run, settings, gaps(site) + coverage.cautions(filled_share))
    trained = {
        **report.accuracy(tables),
        "folds": settings.folds,
        "folds_held_out": training.folds_held_out,
        **provenance.shared(),
    }
    manifest = _manifest(training, settings, threshold, filled_share, provenance.synthetic, trained)
    model = AdultModel(manifest, training.booster)
    tables.append(validation.describe_importance(site.gate, training, manifest))

    results = _score(site, run, settings, cohort, model, coverage, tables, provenance)
    # Rendered first, so that nothing is left to fail between the model and its scores.
    files = results.render() if out else {}
    return _publish(run, results, files, out, model.saving(folder))


def score_adults(
    site: Site, run: Run, settings: AdultSettings, model: AdultModel, out: Path | None
) -> AdultResult:
    settings = model_use.as_trained("adult", settings, model.manifest.definition)
    run.settings["adult"] = settings.model_dump(mode="json")
    run.versions["XGBoost"] = xgboost.__version__
    site.build()
    cohort = cohorts.build_cohort(site, settings)
    if obstacle := cohort.obstacle:
        raise InputError(f"{obstacle} Run `pasc-omop check`.\n{cohort.describe_attrition()}")
    unusable = scoring.build_roll_up(site.workspace, model.manifest)
    cautions = gaps(site) + model_use.clash_cautions(unusable)
    coverage = scoring.build_features(site.workspace, model.manifest.layout, settings)
    trained_share = model.manifest.filled_share
    if coverage.is_below(settings.min_coverage, trained_share) and not run.trial:
        raise InputError(
            f"{coverage.comparison(trained_share)} To score all the same, lower adult.min_coverage."
        )
    provenance = describe_run(site, run, settings, cautions + coverage.cautions(trained_share))
    results = _score(site, run, settings, cohort, model, coverage, [], provenance)
    return _publish(run, results, results.render() if out else {}, out)


def _manifest(
    training: Training,
    settings: AdultSettings,
    threshold: float,
    filled_share: float,
    synthetic: bool,
    provenance: dict[str, Any],
) -> AdultManifest:
    targets = training.targets
    names = targets["concept_name"].dropna().to_dict()
    return AdultManifest(
        synthetic=synthetic,
        provenance=provenance,
        threshold=threshold,
        definition=settings.definition,
        filled_share=filled_share,
        features=[
            Feature(concept_id=id_, concept_name=names.get(id_, f"Concept {id_}"))
            for id_ in training.layout.concept_ids
        ],
        roll_up_targets=targets.index.tolist(),
        local_codes=model_use.local_codes(targets),
    )


def _score(
    site: Site,
    run: Run,
    settings: AdultSettings,
    cohort: Cohort,
    model: AdultModel,
    coverage: Coverage,
    tables: list[Released],
    provenance: Provenance,
) -> Report:
    threshold = settings.threshold or model.manifest.threshold
    stage_cohorts(run, cohort)
    scoring.score(run, model, coverage, threshold)
    run.settings["model"] = {
        "run_id": model.manifest.provenance.get("run_id"),
        "threshold": threshold,
    }
    logger.info("Summarising the scores")
    described = population.describe_population(site, threshold)
    tables = [cohort.released_attrition(site.gate), *described, *tables]
    return report.adult_report(tables, provenance, settings, model.manifest, threshold)


def _publish(
    run: Run,
    results: Report,
    files: dict[str, bytes],
    out: Path | None,
    saving: AbstractContextManager[None] | None = None,
) -> AdultResult:
    page = model_use.publish(run, results, files, out, saving)
    return AdultResult(run.counts["adult_cohort"], run.counts["probable"], results.summary, page)
