"""`cohorts`: infection evidence, every study's cohort, and attrition."""

import logging
from collections.abc import Callable

from pasc_omop.clinical.cohorts import Cohort, stage_cohorts
from pasc_omop.clinical.inspection import gaps
from pasc_omop.clinical.site import Site
from pasc_omop.database.engines import Address
from pasc_omop.jobs.plans import make_plan
from pasc_omop.jobs.runs import publishing
from pasc_omop.jobs.settings import Settings
from pasc_omop.phenotyping.phenotype import Folds
from pasc_omop.registry import Study, studies

logger = logging.getLogger(__name__)

#: For each of a study's commands, what else than an empty cohort would stop it.
Obstacles = dict[str, Callable[[], str | None]]


def cohorts(db: Address, *, settings: Settings | None = None) -> dict[str, Cohort]:
    """Publish the infection evidence and every study's cohort, and return the cohorts by name."""
    settings = settings or Settings()
    with publishing(db, settings, "cohorts") as (site, run):
        for gap in gaps(site):
            logger.warning("%s", gap)
        site.build()
        built = [cohort for study in studies() for cohort in build(study, site, settings)[0]]
        stage_cohorts(run, *built)
        run.publish()
    return {cohort.name: cohort for cohort in built}


def build(study: Study, site: Site, settings: Settings) -> tuple[list[Cohort], Obstacles]:
    """Build a study's cohorts, and return those that it publishes."""
    code, own = study.load(), getattr(settings, study.name)
    if study.kind == "multisite":
        built = code.build_cohorts(site, make_plan(study.name, ["Site"], settings))
        return [cohort for cohort in built if cohort.cohort_id], {study.name: lambda: None}
    phenotype = code(site, own, Folds(settings.seed, own.folds))
    obstacles = {f"{study.name} score": lambda: None, f"{study.name} train": phenotype.build_labels}
    return [phenotype.build_cohort()], obstacles
