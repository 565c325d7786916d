"""The study's SQL at a site: both cohorts, and each child's conditions, covariates and outcomes."""

import logging

from pasc_omop.analyses.plan import Plan
from pasc_omop.clinical.code_groups import CHRONIC_LOOKBACK, CodeGroups, build_grouped_diagnoses
from pasc_omop.clinical.cohorts import Cohort
from pasc_omop.clinical.obesity import build_obesity
from pasc_omop.clinical.site import Site
from pasc_omop.database.bits import bit_table, words_for
from pasc_omop.database.templates import Name
from pasc_omop.studies.demand.design import Design
from pasc_omop.studies.demand.settings import CHRONIC_DAY_BINS, VISIT_OUTCOMES

logger = logging.getLogger(__name__)

INFECTED_ID, COMPARATOR_ID = 4, 5
MEMBERS = "demand/member"
#: Wu et al., Table 1: severity is judged within 27 days after the index date.
_ACUTE_DAYS = 27


def build_cohorts(site: Site, plan: Plan) -> list[Cohort]:
    logger.info("Building the demand study's cohorts")
    design, workspace, given = Design.of(plan), site.workspace, plan.code_groups
    settings, (first_day, last_day) = design.settings, CHRONIC_LOOKBACK
    workspace.create("demand/candidate", seed=plan.seed, **settings.model_dump())
    workspace.create("demand/followed")
    families = {
        "chronic": given["chronic"],
        "outcome": CodeGroups({**given["outcome"].entries, **given["control"].entries}),
        "severity": given["severity"],
    }
    followed = workspace.table("demand/followed")
    build_grouped_diagnoses(workspace, followed, first_day, settings.last_outcome_day, families)
    workspace.upload("demand/condition_bit", bit_table(range(len(design.conditions))), fixed=True)
    words = words_for(len(design.conditions))
    workspace.create("demand/history", words=words, first_day=first_day, last_day=last_day)
    workspace.create("demand/reached")
    shared = [
        f"Index date from {settings.start} to {settings.end}",
        f"Under {settings.under_age}, with a possible year of birth",
        f"Alive and observed for {settings.last_outcome_day} days after it",
        "A chronic condition from 3 years to 7 days before it",
    ]
    entries = {
        (
            INFECTED_ID,
            "infected",
            1,
        ): "A positive PCR test, COVID-19 in hospital, MIS or Long COVID",
        (COMPARATOR_ID, "comparator", 0): "A negative PCR test, and never a sign of infection",
    }
    reached = workspace.table("demand/reached")
    return [
        Cohort.counted(
            workspace,
            cohort_id,
            name,
            Name(f"(SELECT * FROM {reached} WHERE infected = {infected})"),
            [entry, *shared],
        )
        for (cohort_id, name, infected), entry in entries.items()
    ]


def build_members(site: Site, plan: Plan, cohorts: list[Cohort]) -> list[str]:
    logger.info("Finding each child's covariates and outcomes")
    design, workspace = Design.of(plan), site.workspace
    build_obesity(workspace, workspace.table("demand/followed"), baseline=True)
    workspace.create(
        MEMBERS,
        words=words_for(len(design.conditions)),
        coded_outcomes=len(design.outcomes) - len(VISIT_OUTCOMES),
        period_starts=design.period_starts,
        chronic_day_bins=CHRONIC_DAY_BINS,
        acute_days=_ACUTE_DAYS,
        **design.settings.model_dump(),
    )
    workspace.drop("clinical/grouped_diagnosis")
    return []
