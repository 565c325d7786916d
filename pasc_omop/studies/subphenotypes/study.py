"""The study's parts, as a network of any kind runs them."""

from pathlib import Path

from pasc_omop.analyses.classes import SEARCH_STATISTICS, classes_headline
from pasc_omop.analyses.slots import is_slot
from pasc_omop.analyses.study import MultiSiteStudy
from pasc_omop.studies.subphenotypes import coordinator, extract, site
from pasc_omop.studies.subphenotypes.settings import SubphenotypeSettings

STUDY = MultiSiteStudy(
    name="subphenotypes",
    members=extract.MEMBERS,
    check_plan=lambda plan: SubphenotypeSettings.parse(plan.settings),
    build_cohorts=extract.build_cohorts,
    build_members=extract.build_members,
    site_part=site.SubphenotypeSite,
    coordinate=coordinator.coordinate,
    statistics={
        **SEARCH_STATISTICS,
        "profile": "Masked: for each class, the expected number of children with each "
        "characteristic and each test, and the number assigned to it with each organ system. Open, "
        "after the gate: the site's number of children, in all, in each class and with each test; "
        "whether it records drugs and intensive care; which indicators it records less, and how "
        "many children are expected to have each and to have it recorded.",
    },
    is_open=is_slot,
    headline=classes_headline,
    template=Path(__file__).with_name("report.html.j2"),
    draw=coordinator.draw,
)
