"""MIS-C classes where a hospital records less than the others, and where there are no classes."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from benchmarks.validity import Check
from pasc_omop.database.loading import write_tables
from pasc_omop.synthetic import simulate_site
from pasc_omop.synthetic.scenarios import scenarios_named
from tests.support import recording, sites
from tests.support.studies import table

#: About one person in 40 has MIS-C, so these give 150 children at each of three hospitals, and the
#: paper's 864 at nine. The second hospital is the one that records less.
THREE = (6000,) * 3
NINE = (4800, 1300, 11000, 2400, 3600, 2800, 2000, 4000, 1800)
PAPER = {"recording_rates": False, "profile_among_measured": False, "candidates": [2, 3, 4, 5, 6]}
ESTIMATES = ("misc_classes", "class_shares", "acute_classes", "class_distances", "profile")
MOST_ROUNDS = 40
#: The largest error among a hospital's three shares. Its size sets what can be asked.
SHARE_ERROR, SMALL_SHARE_ERROR = 0.05, 0.10


def one_seed(folder, seed):
    """Yield a row for each run of the study."""

    def hospital(number, persons, scenarios=""):
        simulated = simulate_site(number, persons, seed, scenarios=scenarios_named(scenarios))
        path = folder / f"{number}_{persons}_{scenarios}.duckdb"
        write_tables(path, simulated.tables)
        return sites.Installed(str(path), {}), simulated.truth

    def changed(source, statements):
        return sites.install(source[0].db, folder, then=statements), source[1]

    def run(name, hospitals, faulty="B", **settings):
        installed, truths = zip(*hospitals, strict=True)
        out = folder / f"out_{len(list(folder.glob('out_*')))}"
        summary = recording.run(installed, out, least_count=1, subphenotypes=settings).summary
        fits = table(out, "selection").set_index("classes")
        # Without rates, and from two classes up, as in the paper.
        papers = fits.get("bic_without_rates", fits["bic"]).loc[2:]
        return {
            "case": name,
            "out": out,
            "classes": summary["classes"],
            "papers_classes": papers.idxmin(),
            "rounds": summary["rounds"],
            "converged": summary["converged"],
            "named": set(summary["records_less"]) == set(faulty),
            "share_error": recording.share_errors(installed, truths, out).get("B"),
        }

    first, second, third = (hospital(n, persons) for n, persons in enumerate(THREE, start=1))
    ours = run("clean", [first, second, third], faulty="")
    papers = run("clean, the paper's model", [first, second, third], faulty="", **PAPER)
    same = all(table(ours["out"], name).equals(table(papers["out"], name)) for name in ESTIMATES)
    yield ours | {"same": same}

    for name, scenario in (("no laboratory", "no_tests"), ("20% of results", "fewer_tests")):
        hospitals = [first, hospital(2, THREE[1], scenario), third]
        yield run(name, hospitals)
        yield run(f"{name}, the paper's model", hospitals, **PAPER, classes=3)
    for name, statements in {
        "no ranges, procedures or exposure": recording.NO_RANGES
        + recording.NO_PROCEDURES
        + recording.NO_EXPOSURE,
        "half the diagnoses": recording.FEWER_DIAGNOSES,
    }.items():
        hospitals = [first, changed(second, statements), third]
        yield run(name, hospitals)
    yield run(f"{name}, the paper's model", hospitals, **PAPER, classes=3)

    nine = [hospital(n, persons, "no_tests") for n, persons in enumerate(NINE, start=1)]
    nine[2] = changed(nine[2], recording.FEWER_RESULTS)
    yield run("nine hospitals, the smallest with no laboratory, the largest with 20%", nine, "BC")

    alike = [hospital(n, persons, "one_class") for n, persons in enumerate(THREE, start=1)]
    yield run("one class", alike, faulty="")
    alike[1] = changed(alike[1], recording.FEWER_DIAGNOSES)
    yield run("one class, half the diagnoses", alike)


def measure(seeds: Sequence[int]) -> Iterator[Check]:
    rows = []
    for seed in seeds:
        with tempfile.TemporaryDirectory() as scratch:
            rows += one_seed(Path(scratch), seed)
    runs = pd.DataFrame(rows)
    for case, found in runs.groupby("case", sort=False):
        error = found["share_error"].mean()
        if case.endswith("the paper's model"):
            yield Check(f"{case}: the hospital's share error, with 3 classes", error)
            continue
        planted = 1 if case.startswith("one class") else 3
        yield Check(f"{case}: BIC finds {planted}", found["classes"].eq(planted).mean(), 1)
        yield Check(f"{case}: the paper's model does", found["papers_classes"].eq(planted).mean())
        # A hospital of 30 children cannot always show what it records.
        small = case.startswith("nine")
        named = found["named"].mean()
        yield Check(f"{case}: names those that record less, only", named, 0.8 if small else 1)
        if planted > 1:
            most = SMALL_SHARE_ERROR if small else SHARE_ERROR
            yield Check(f"{case}: the hospital's share error", error, highest=most)
    yield Check("clean: every estimate is the paper's model's", runs["same"].dropna().mean(), 1)
    by_default = runs[~runs["case"].str.endswith("the paper's model")]
    yield Check("the chosen fit converged", by_default["converged"].mean(), 1)
    yield Check("rounds, median", by_default["rounds"].median())
    yield Check("rounds, most", by_default["rounds"].max(), highest=MOST_ROUNDS)
