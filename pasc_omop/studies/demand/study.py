"""The study's parts, as a network of any kind runs them."""

from pathlib import Path

from pasc_omop.analyses.classes import SEARCH_STATISTICS, classes_headline
from pasc_omop.analyses.slots import is_slot
from pasc_omop.analyses.study import MultiSiteStudy
from pasc_omop.methods.transfer import OPEN_SLOTS, STATISTICS
from pasc_omop.studies.demand import coordinator, drawing, extract, site
from pasc_omop.studies.demand.design import Design

_TRANSFER = (
    "Masked: the coefficients of each outcome's model, weighted. Open: for each class that is "
    "large enough, its covariate means, among them the shares with the class's commonest "
    "conditions, and why any outcome is withheld.",
    "Open: for each class that is large enough, each target and each outcome, weighted mean "
    "residuals and risks with their standard errors, and effective sample sizes. Small counts of "
    "events are moved by one or two beforehand.",
)

STUDY = MultiSiteStudy(
    name="demand",
    members=extract.MEMBERS,
    check_plan=lambda plan: Design.of(plan).target,
    build_cohorts=extract.build_cohorts,
    build_members=extract.build_members,
    site_part=site.DemandSite,
    coordinate=coordinator.coordinate,
    statistics={
        **SEARCH_STATISTICS,
        **dict(zip(STATISTICS, _TRANSFER, strict=True)),
        "describe": "Masked: the numbers of infected and uninfected children with each "
        "characteristic. Open, after the gate: the site's number of children in each class and "
        "with each characteristic, and each class's covariate balance and overlap.",
    },
    is_open=lambda name: is_slot(name) or name in OPEN_SLOTS,
    headline=classes_headline,
    planned=lambda own: own.planned(),
    template=Path(__file__).with_name("report.html.j2"),
    draw=drawing.draw,
    check_site=lambda plan, own: Design.of(plan).require_as_strict(own),
)
