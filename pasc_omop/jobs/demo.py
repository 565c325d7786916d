"""`demo`: simulate a network of hospitals, run every study, and write the reports."""

import json
import logging
import shutil
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pandas as pd

from pasc_omop.federation.folder import Folder
from pasc_omop.files import PathLike, write_whole
from pasc_omop.jobs.adult import adult_score, adult_train
from pasc_omop.jobs.multisite import StudyResult
from pasc_omop.jobs.network import network_init
from pasc_omop.jobs.participants import Coordinator, Hospital
from pasc_omop.jobs.pediatric import pediatric_score, pediatric_train
from pasc_omop.jobs.plans import STUDIES
from pasc_omop.jobs.settings import Settings
from pasc_omop.jobs.synth import SimulatedHospital, synth
from pasc_omop.methods.evaluation import Interval, auroc
from pasc_omop.reports.output import PAGE, SUMMARY, page_environment
from pasc_omop.studies.adult.study import AdultResult
from pasc_omop.studies.pediatric.study import PediatricResult

logger = logging.getLogger(__name__)

SITES = ("North", "South", "East")
PERSONS = 15_000


@dataclass(frozen=True)
class Demo:
    trained: AdultResult
    scored: AdultResult
    #: How well the second hospital's scores find its people who have Long COVID but no code.
    uncoded_auroc: Interval
    #: The pediatric model, where it was trained and at the second hospital.
    children_trained: PediatricResult
    children_scored: PediatricResult
    #: Each multi-site study's result, by its name.
    network: dict[str, StudyResult]
    #: The page that links every report.
    index: Path


def demo(out: PathLike = "demo", *, seed: int = 0) -> Demo:
    """Simulate three hospitals in `out`, and write each study's models, messages and reports."""
    out = Path(out)
    hospitals = synth(out / "hospitals", sites=len(SITES), persons=PERSONS, seed=seed)
    first, second, _ = hospitals
    model = out / "adult" / "model"
    trained = adult_train(first.db, model=model, out=out / "adult" / "train")
    scored = adult_score(second.db, model=model, out=out / "adult" / "score")
    model = out / "pediatric" / "model"
    children = (
        pediatric_train(first.db, model=model, out=out / "pediatric" / "train"),
        pediatric_score(second.db, model=model, out=out / "pediatric" / "score"),
    )
    network = {study: _through_a_folder(study, hospitals, out) for study in STUDIES}
    result = Demo(trained, scored, uncoded_auroc(second), *children, network, out / "index.html")
    _write_index(result)
    return result


def _write_index(result: Demo) -> None:
    def messages(study: str) -> dict[str, str]:
        return {"Report": f"{study}/{PAGE}", "The messages": f"shared_folders/{study}/"}

    def reports(study: str) -> dict[str, str]:
        return {"Training": f"{study}/train/{PAGE}", "Scoring": f"{study}/score/{PAGE}"}

    children = result.children_trained.summary
    misc, demand = (result.network[study].summary for study in ("subphenotypes", "demand"))
    studies = [
        {
            "question": "Which adults probably have Long COVID, and when?",
            "answer": "A model trained at one hospital finds another's uncoded patients with an "
            f"AUROC of {result.uncoded_auroc.estimate:.2f}.",
            "links": reports("adult"),
        },
        {
            "question": "Which children probably have PASC or MIS-C?",
            "answer": f"On children not trained on, average precision is {children['aupr']:.2f}, "
            f"against {children['aupr_counts_only']:.2f} from counts of visits alone, where "
            f"{children['case_share']:.0%} are cases.",
            "links": reports("pediatric"),
        },
        {
            "question": "What kinds of MIS-C are there?",
            "answer": f"{len(SITES)} hospitals that share only a folder find {misc['classes']} "
            f"classes, in {misc['rounds']} rounds.",
            "links": messages("subphenotypes"),
        },
        {
            "question": "How much more care do children need after infection?",
            "answer": f"Each hospital gets its own answer for {demand['classes']} kinds of "
            f"chronically ill child, in {demand['rounds']} rounds.",
            "links": messages("demand"),
        },
    ]
    template = Path(__file__).with_name("demo.html.j2")
    page = page_environment(template).get_template(template.name).render(studies=studies)
    write_whole(result.index, page.encode())


def _through_a_folder(study: str, hospitals: list[SimulatedHospital], out: Path) -> StudyResult:
    """Run a study as separate hospitals would, taking their turns in this process."""
    shared, report = out / "shared_folders" / study, out / study
    # Keys stay out of the report's folder, which may be shared.
    states = out / "hospitals" / "private" / study
    if (shared / "plan.msg").exists():
        shutil.rmtree(shared)
        shutil.rmtree(states, ignore_errors=True)
    network_init(shared, study=study, sites=SITES, keys=states / "coordinator")
    folder = Folder(shared)
    with ExitStack() as stack:
        sites = [
            stack.enter_context(
                closing(Hospital(folder, name, hospital.db, states / name, Settings(), True))
            )
            for name, hospital in zip(SITES, hospitals, strict=True)
        ]
        coordinator = Coordinator(folder, states / "coordinator", report)
        number: int | None = 0
        while number is not None:
            number = coordinator.step()
            if number:
                logger.info("The %s study, round %d", study, number)
            for site in sites:
                site.step()
    return StudyResult(json.loads((report / SUMMARY).read_bytes()), report / PAGE)


def scores_and_truth(hospital: SimulatedHospital) -> pd.DataFrame:
    """Return each scored adult's published result beside the simulator's truth."""
    with duckdb.connect(hospital.db) as connection:
        scored = connection.execute("FROM results.pasc_adult_person").df()
    return scored.merge(pd.read_csv(hospital.truth), on="person_id")


def uncoded_auroc(hospital: SimulatedHospital) -> Interval:
    """Compare the published scores of people with no Long COVID code with the truth."""
    people = scores_and_truth(hospital).query("not long_covid_code")
    scores, ill = people["max_score"].to_numpy(), people["long_covid"].to_numpy()
    return auroc(scores[ill], scores[~ill])
