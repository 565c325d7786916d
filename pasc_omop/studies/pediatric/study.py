"""The two jobs of the pediatric study: train a model at a site, and score a site with one."""

import logging
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import timedelta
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
from pasc_omop.reports.output import Provenance, Report
from pasc_omop.studies import fold_models, model_use
from pasc_omop.studies.pediatric import cautions, features, population, report, scoring, validation
from pasc_omop.studies.pediatric.cohort import Labels, build_cohort
from pasc_omop.studies.pediatric.model import PediatricFolds, PediatricManifest, PediatricModel
from pasc_omop.studies.pediatric.settings import PediatricSettings
from pasc_omop.studies.pediatric.training import Training, train
from pasc_omop.studies.provenance import describe_run

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PediatricResult:
    #: Exact counts, for use at the site: the cohort, those at or over the threshold, and those of
    #: them with no diagnosis.
    people: int
    probable: int
    undiagnosed: int
    #: Those whose last window ends after the data. By default they are in `people` alone.
    unfinished: int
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

    layout = training.layouts[NO_FOLD]
    filled_share = features.filled_share(site.workspace, training.packed, layout.cuts)
    manifest = PediatricManifest(
        synthetic=site.is_simulated(),
        provenance={},
        training_site=fold_models.training_site(site, run),
        classes=training.classes,
        definition=settings.definition,
        index_rule=settings.index_rule,
        sites=list(layout.sites),
        # In twentieths, so that a small cohort's count cannot be worked out.
        filled_share=round(filled_share * 20) / 20,
        **_own_cuts(training, NO_FOLD),
    )
    found = cautions.of_model(manifest) + cautions.of_site(manifest, domains, 0, filled_share)
    provenance = describe_run(site, run, settings, gaps(site) + found)
    trained = {**report.accuracy(tables), "chosen": training.chosen, **provenance.shared()}
    model = PediatricModel(
        manifest.model_copy(update={"provenance": trained}), training.boosters[NO_FOLD]
    )
    held_out = [
        PediatricModel(manifest.model_copy(update=_own_cuts(training, n)), training.boosters[n])
        for n in range(settings.folds)
    ]
    folds = PediatricFolds(site.settings.seed, held_out)
    fold_models.stage_fold_models(run, model, folds)

    scorer = scoring.Scorer.of(folds, training.packed)
    results = _score(site, run, settings, cohort, model.manifest, scorer, tables, provenance)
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
    kept = fold_models.find_fold_models(site, run, model)
    # Away from the training site everyone is in one fold, which the saved model scores.
    folds = kept or PediatricFolds(seed=0, models=[model])
    cohort = _start(site, run, settings, folds)
    domains = features.build_events(workspace, settings)
    manifests = [manifest, *(each.manifest for each in folds.models)]
    cuts = list(dict.fromkeys(cut for each in manifests for cut in each.cuts))
    local_codes = {id_: code for each in manifests for id_, code in each.local_codes.items()}
    packed = replace(manifest.layout, cuts=cuts)
    features.upload_cuts(workspace, cuts)
    clashing = model_use.clashing_ids(workspace, "pediatric/cut", local_codes)
    features.build_vectors(workspace, packed, without=clashing)
    filled_share = features.filled_share(workspace, packed, manifest.cuts)
    unusable = [cut.concept_name for cut in manifest.cuts if cut.concept_id in clashing]
    # What is true of all of a handful of children is true of each.
    enough = cohort.people >= site.settings.least_count
    found = [
        *gaps(site),
        *fold_models.in_sample_cautions(site, run, model, kept),
        *cautions.of_model(manifest),
        *(cautions.of_site(manifest, domains, cohort.people, filled_share) if enough else []),
        *model_use.clash_cautions(unusable),
    ]
    provenance = describe_run(site, run, settings, found)
    scorer = scoring.Scorer.of(folds, packed)
    results = _score(site, run, settings, cohort, manifest, scorer, [], provenance)
    return _publish(run, results, results.render() if out else {}, out)


def _own_cuts(training: Training, held_out: int) -> dict[str, Any]:
    """Return the fields of a manifest that differ from fold to fold."""
    cuts = list(training.layouts[held_out].cuts)
    ids = {cut.concept_id for cut in cuts}
    local_codes = {id_: code for id_, code in training.local_codes.items() if id_ in ids}
    return {"cuts": cuts, "local_codes": local_codes}


def _start(
    site: Site, run: Run, settings: PediatricSettings, folds: PediatricFolds | None = None
) -> Cohort:
    run.versions["XGBoost"] = xgboost.__version__
    site.build()
    cohort = build_cohort(site, settings, folds)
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
    threshold = workspace.backend.dialect.literal(settings.threshold)
    probable = f"counted AND p_pasc + p_misc >= {threshold}"
    run.counts["unfinished"] = workspace.count("pediatric/score", "unfinished")
    run.counts["probable"] = workspace.count("pediatric/score", probable)
    run.counts["probable_undiagnosed"] = workspace.count(
        "pediatric/score", f"{probable} AND diagnosis = 'none'"
    )
    run.settings["model"] = {"run_id": manifest.provenance.get("run_id")}
    waited = 0 if settings.keep_unfinished else max(settings.window_edges[-1] - 1, 0)
    last_entry = max(site.data_end - timedelta(waited), settings.start)
    years = range(settings.start.year, last_entry.year + 1)
    described = population.describe_population(site, settings.threshold, years)
    tables = [cohort.released_attrition(site.gate), *described, *tables]
    return report.pediatric_report(tables, provenance, settings, manifest, scorer.held_out)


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
        unfinished=run.counts["unfinished"],
        summary=results.summary,
        report=page,
    )
