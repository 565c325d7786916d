"""A study across sites: the share of the infected with a second infection, from masked sums."""

from pathlib import Path

import numpy as np
import pandas as pd

from pasc_omop.analyses.study import Findings, MultiSiteStudy, SitePart
from pasc_omop.clinical.cohorts import Cohort
from pasc_omop.disclosure import Declaration
from pasc_omop.methods.network import Answer, Request
from pasc_omop.options import Options
from pasc_omop.reports.shares import with_share

MEMBERS = "reinfection/reached"
COUNTS = Declaration("reinfections", counts=("people", "reinfected"))


class ReinfectionSettings(Options):
    days_apart: int = 90
    max_rounds: int = 1


def build_cohorts(site, plan):
    site.workspace.create(MEMBERS, days_apart=plan.settings["days_apart"])
    reached = site.workspace.table(MEMBERS)
    return [Cohort.counted(site.workspace, 103, "infected", reached, ["Ever infected"])]


class Counting(SitePart):
    def answer(self, request):
        counts = [self.workspace.count(MEMBERS, where) for where in ("TRUE", "reinfected")]
        return Answer({"counts": np.array(counts, float)})


def coordinate(settings, gate):
    (totals,) = yield [Request("infected", "counts", {})]
    exact = pd.DataFrame([totals["counts"].round()], columns=COUNTS.columns)
    table = with_share(gate.release(COUNTS, exact), "share", "reinfected", "people")
    return Findings(model={}, tables=[table], figures=table.row, cautions=[])


STUDY = MultiSiteStudy(
    name="reinfection",
    members=MEMBERS,
    design=lambda plan: ReinfectionSettings.parse(plan.settings),
    build_cohorts=build_cohorts,
    site_part=Counting,
    coordinate=coordinate,
    statistics={"counts": "Masked: the numbers of people infected, and infected again."},
    template=Path(__file__).with_name("reinfection.html.j2"),
    headline=lambda summary: f"{summary['share']:.0%} of the infected were infected again.",
)
