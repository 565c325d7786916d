"""The parts that a multi-site study supplies, and the coordinator's side of running one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from pasc_omop.analyses.plan import Plan, SiteCard
from pasc_omop.clinical.code_groups import CodeGroups
from pasc_omop.clinical.cohorts import Cohort
from pasc_omop.clinical.concept_sets import fingerprint
from pasc_omop.clinical.site import Site
from pasc_omop.database.results import Run
from pasc_omop.database.workspace import Workspace
from pasc_omop.disclosure import Declaration, Gate, Released
from pasc_omop.methods.network import Arrays, Protocol, Request
from pasc_omop.reports.output import Provenance, Report, by_name

_ATTRITION = Declaration("attrition", ("cohort", "criterion", "site"), ("people",))


class SitePart(ABC):
    """Answers for the sites in one database, from its study's member table alone."""

    def __init__(
        self,
        workspace: Workspace,
        plan: Plan,
        names: Mapping[str, str],
        gate: Gate,
        left_out: Collection[str] = (),
    ) -> None:
        self.workspace, self.plan, self.gate = workspace, plan, gate
        #: The study's later cohorts that are to be answered for as if they were empty.
        self.left_out = left_out
        #: The place in the plan of each `site` in the work tables.
        self.slots = {label: plan.sites.index(name) for label, name in names.items()}

    @abstractmethod
    def answer(self, request: Request) -> Arrays:
        """Return the arrays that `request` names. It depends on nothing asked before."""

    @abstractmethod
    def stage(self, run: Run, model: Arrays) -> None:
        """Stage each of this database's patients' class under the final model."""


@dataclass(frozen=True)
class Findings:
    #: What the sites need in order to classify their own patients.
    model: Arrays
    tables: list[Released]
    #: The headline figures of summary.json.
    figures: dict[str, Any]
    cautions: list[str]


@dataclass(frozen=True)
class MultiSiteStudy:
    name: str
    #: The work table with a row for each patient, from which a site answers every request.
    members: str
    #: Raises InputError for a plan that could not run.
    check_plan: Callable[[Plan], object]
    build_cohorts: Callable[[Site, Plan], list[Cohort]]
    #: Makes `members` after the cohorts, and returns cautions about the site's data.
    build_members: Callable[[Site, Plan, list[Cohort]], list[str]]
    site_part: type[SitePart]
    coordinate: Callable[[Plan, Gate], Protocol[Findings]]
    #: For each statistic, what a site's answer holds, in words for whoever approves the plan.
    statistics: Mapping[str, str]
    #: Whether an array of an answer is one in which each site fills a slot of its own.
    is_open: Callable[[str], bool]
    template: Path
    draw: Callable[[Plan, Mapping[str, Released]], Mapping[str, str]]
    #: Returns the answer in a sentence, from summary.json.
    headline: Callable[[Mapping[str, Any]], str]
    #: Returns the study's settings as plain data, and the tables of codes in any files they name.
    planned: Callable[[Any], tuple[dict[str, Any], dict[str, CodeGroups]]] = lambda own: (
        own.model_dump(mode="json"),
        {},
    )
    #: Raises InputError for a plan that is laxer than a site's own settings of the study.
    check_site: Callable[[Plan, Any], None] = lambda plan, own: None


def coordinators_gate(plan: Plan, cards: Sequence[SiteCard]) -> Gate:
    return Gate(max(plan.least_count, *(card.least_count for card in cards)))


def network_report(
    study: MultiSiteStudy,
    plan: Plan,
    cards: Sequence[SiteCard],
    findings: Findings,
    rounds: int,
    run_id: str,
) -> Report:
    gate = coordinators_gate(plan, cards)
    steps = pd.DataFrame(
        (cohort, criterion, card.name, card.surely_at_least(gate.least_count, people))
        for card in cards
        for cohort, left in card.attrition.items()
        for criterion, people in left.items()
    ).set_axis([*_ATTRITION.labels, *_ATTRITION.counts], axis="columns")
    tables = by_name([gate.release(_ATTRITION, steps), *findings.tables])
    sites_by_caution: dict[str, list[str]] = {}
    for card in cards:
        for caution in card.cautions:
            sites_by_caution.setdefault(caution, []).append(card.name)
    provenance = Provenance(
        run_id=run_id,
        command=study.name,
        run_date=date.today().isoformat(),
        data_end=max(card.data_end for card in cards),
        synthetic=any(card.synthetic for card in cards),
        trial=False,
        least_count=gate.least_count,
        cautions=findings.cautions
        + [f"{', '.join(names)}: {caution}" for caution, names in sites_by_caution.items()],
        settings={"seed": plan.seed, "concept_sets": fingerprint(list(plan.concept_sets))}
        | plan.settings,
        versions={"pasc-omop": version("pasc-omop")}
        | {card.name: ", ".join(f"{k} {v}" for k, v in card.versions.items()) for card in cards},
    )
    return Report(
        study.template,
        tables,
        {**findings.figures, "rounds": rounds, "sites": list(plan.sites)},
        provenance,
        draw=lambda: study.draw(plan, tables),
        context={"plan": plan},
    )
