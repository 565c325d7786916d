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
from pasc_omop.methods.boosting import NO_FOLD
from pasc_omop.reports.output import Report, by_name
from pasc_omop.studies import fold_models, model_use
from pasc_omop.studies.adult import cohort as cohorts
from pasc_omop.studies.adult import estimates, flags, population, report, scoring, validation
from pasc_omop.studies.adult.coverage import Coverage
from pasc_omop.studies.adult.features import joined
from pasc_omop.studies.adult.model import AdultManifest, AdultModel, named_features
from pasc_omop.studies.adult.settings import AdultSettings
from pasc_omop.studies.adult.training import select_features, train
from pasc_omop.studies.provenance import describe_run

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class AdultResult:
    #: Exact counts, for use at the site.
    people: int
    probable: int
    probable_uncoded: int
    #: What summary.json holds. It has passed the disclosure gate.
    summary: dict[str, Any]
    #: The page, if a folder was given for it.
    report: Path | None


def train_adults(
    site: Site, run: Run, settings: AdultSettings, folder: Path, out: Path | None
) -> AdultResult:
    workspace, cohort = site.workspace, _begin(site, run, settings)
    labels = cohorts.build_labels(site, settings)
    if obstacle := cohorts.training_obstacle(labels, settings, site.settings.least_count):
        raise InputError(f"{obstacle}\n{cohort.describe_attrition()}")
    run.counts["labelled"] = labels.labelled

    layouts = select_features(site, settings, labels)
    # One pass over the events serves every fold.
    packed = joined(layouts.values())
    coverage = scoring.build_features(workspace, packed, layouts[NO_FOLD], settings)
    training = train(site, settings, layouts, packed)
    scoring.score_windows(run, packed, training.folds, coverage)

    folds = validation.folds_to_measure(labels, settings)
    held_out = validation.held_out_scores(workspace, training, folds)
    threshold = settings.threshold or validation.choose_threshold(held_out)
    flags.build_bands(workspace, settings, least_score=0)
    chosen = flags.choose_thresholds(workspace, settings, threshold)
    thresholds = flags.in_force(settings, chosen, threshold)
    tables = _flag(site, run, settings, cohort, coverage, threshold, thresholds)
    tables += validation.describe_validation(site.gate, held_out, labels, threshold)

    filled_share = round(coverage.filled_share, 2)
    cautions = gaps(site) + coverage.cautions(filled_share) + flags.cautions(thresholds)
    provenance = describe_run(site, run, settings, cautions)
    targets = model_use.named_concepts(workspace, "adult/roll_up_target")
    new_concepts = sorted(workspace.read("adult/new_concept")["concept_id"])
    manifest = AdultManifest(
        synthetic=provenance.synthetic,
        provenance={
            **report.accuracy(tables),
            "folds": settings.folds,
            "folds_held_out": folds,
            **provenance.shared(),
        },
        training_site=fold_models.training_site(site, run),
        threshold=threshold,
        flag_thresholds=thresholds,
        detection=estimates.detection(by_name(tables)["prevalence"]),
        definition=settings.definition,
        filled_share=filled_share,
        features=named_features(training.final.layout.concept_ids, targets),
        new_concepts=named_features(new_concepts, targets),
        roll_up_targets=targets.index.tolist(),
        local_codes=model_use.local_codes(targets),
    )
    model, of_folds = AdultModel(manifest, training.final.booster), []
    for layout, booster in training.folds:
        own = {"features": named_features(layout.concept_ids, targets)}
        of_folds.append(AdultModel(manifest.model_copy(update=own), booster))
    fold_models.stage_fold_models(run, model, fold_models.FoldModels(site.settings.seed, of_folds))
    tables.append(validation.describe_importance(site.gate, training, manifest))
    results = report.adult_report(tables, provenance, settings, manifest, threshold, thresholds)
    return _publish(run, results, out, model.saving(folder))


def score_adults(
    site: Site, run: Run, settings: AdultSettings, model: AdultModel, out: Path | None
) -> AdultResult:
    workspace, manifest = site.workspace, model.manifest
    settings = model_use.as_trained("adult", settings, manifest.definition)
    run.settings["adult"] = settings.model_dump(mode="json")
    cohort = _begin(site, run, settings)
    if obstacle := cohort.obstacle:
        raise InputError(f"{obstacle} Run `pasc-omop check`.\n{cohort.describe_attrition()}")
    cohorts.build_labels(site, settings)

    folds = fold_models.find_fold_models(site, run, model)
    models = [
        scoring.Fitted(own.manifest.layout, own.booster)
        for own in (folds.models if folds else [model])
    ]
    workspace.create("adult/fold", seed=folds.seed if folds else 0, folds=len(models))
    packed = joined([manifest.layout, *(own.layout for own in models)])
    unusable = scoring.build_roll_up(workspace, manifest, packed)
    coverage = scoring.build_features(workspace, packed, manifest.layout, settings)
    if coverage.is_below(settings.min_coverage, manifest.filled_share) and not run.trial:
        raise InputError(
            f"{coverage.comparison(manifest.filled_share)} To score all the same, lower "
            "adult.min_coverage."
        )
    scoring.score_windows(run, packed, models, coverage)

    threshold = settings.threshold or manifest.threshold
    thresholds = flags.in_force(settings, manifest.flag_thresholds, threshold)
    flags.build_bands(workspace, settings, least_score=min(thresholds.values(), default=1))
    tables = _flag(site, run, settings, cohort, coverage, threshold, thresholds)
    cautions = [
        *gaps(site),
        *model_use.clash_cautions(unusable),
        *coverage.cautions(manifest.filled_share),
        *fold_models.in_sample_cautions(site, run, model, folds),
        *flags.cautions(manifest.flag_thresholds),
    ]
    provenance = describe_run(site, run, settings, cautions)
    results = report.adult_report(tables, provenance, settings, manifest, threshold, thresholds)
    return _publish(run, results, out)


def _begin(site: Site, run: Run, settings: AdultSettings) -> Cohort:
    run.versions["XGBoost"] = xgboost.__version__
    site.build()
    return cohorts.build_cohort(site, settings)


def _flag(
    site: Site,
    run: Run,
    settings: AdultSettings,
    cohort: Cohort,
    coverage: Coverage,
    threshold: float,
    thresholds: flags.Thresholds,
) -> list[Released]:
    """Flag the scored windows, stage the results, and describe them."""
    workspace = site.workspace
    logger.info("Flagging and summarising the scores")
    flags.flag_windows(workspace, thresholds)
    stage_cohorts(run, cohort)
    run.stage("adult_score", f"(\n{workspace.render('adult/study_score')}\n)")
    run.stage("adult_person", workspace.table("adult/person_score"))
    counts = flags.count_flags(workspace, settings, coverage.historical_windows)
    run.counts |= {name: counts[name] for name in ("probable", "probable_uncoded")}
    described = population.describe_population(site, threshold, counts)
    return [cohort.released_attrition(site.gate), *described]


def _publish(
    run: Run, results: Report, out: Path | None, saving: AbstractContextManager[None] | None = None
) -> AdultResult:
    run.settings["model"] = {
        "run_id": results.figures["model_run_id"],
        **{name: results.figures[name] for name in ("threshold", "flag_thresholds")},
    }
    # Rendered first, so that nothing is left to fail between the model and its scores.
    page = model_use.publish(run, results, results.render() if out else {}, out, saving)
    counts = (run.counts[name] for name in ("adult_cohort", "probable", "probable_uncoded"))
    people, probable, uncoded = counts
    return AdultResult(people, probable, uncoded, results.summary, page)
