"""Times the pediatric study at the paper's size: `python -m benchmarks.pediatric`.

The suite's hospitals have too few children and codes for this, so this writes its own
synthetic CDM: children only, with four hierarchies of 22,000 concepts each.
"""

import json
import tempfile
from itertools import pairwise
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from benchmarks.measure import measure
from pasc_omop.studies.pediatric.settings import PAPER_CHILDREN
from pasc_omop.synthetic.recording import EVENT_TABLES
from pasc_omop.synthetic.vocabulary import FIRST_INVENTED_ID
from tests.support import cdm

WIDTHS = (1, 4, 16, 64, 256, 2000, 20_000)
#: Each table's rows at an ordinary visit.
RATES = {
    "condition_occurrence": 2.5,
    "measurement": 6,
    "procedure_occurrence": 1.5,
    "drug_exposure": 2,
}
#: The paper's shares of children with PASC and with MIS-C.
SHARES = (1627 / PAPER_CHILDREN, 1435 / PAPER_CHILDREN)


def hierarchy(first_id, rng):
    """Return the edges, the leaves and each leaf's branch at level 5. A third have two parents."""
    levels = np.split(first_id + np.arange(sum(WIDTHS)), np.cumsum(WIDTHS)[:-1])
    edges = []
    for above, level in pairwise(levels):
        twice = level[rng.random(len(level)) < 1 / 3]
        edges.append((level, above[np.arange(len(level)) * len(above) // len(level)]))
        edges.append((twice, rng.choice(above, len(twice))))
    child, parent = map(np.concatenate, zip(*edges, strict=True))
    branch = np.arange(WIDTHS[-1]) * WIDTHS[4] // WIDTHS[-1]
    return pd.DataFrame({"child": child, "parent": parent}), levels[-1], branch


def write_cdm(path, children, rng):
    person = np.arange(children)
    label = rng.choice(3, children, p=(1 - sum(SHARES), *SHARES))
    index = np.datetime64("2021-01-01", "s") + rng.integers(600, size=children) * 86_400
    visits = 2 + rng.poisson(rng.gamma(2, np.where(label > 0, 3, 1.5)))
    who = np.repeat(person, visits)
    when = index[who] + rng.integers(-28, 180, len(who)) * 86_400
    # Two more after the last window, so that everyone is in the cohort.
    later = [index + days * 86_400 for days in (200, 201)]
    with duckdb.connect(cdm.Cdm().write(path)) as connection:

        def insert(table, **columns):
            connection.register("given", pd.DataFrame(columns))
            connection.execute(f"INSERT INTO {table} BY NAME FROM given")

        insert("person", person_id=person, year_of_birth=rng.integers(2004, 2021, children))
        insert(
            "observation_period",
            person_id=person,
            observation_period_start_date=index - 365 * 86_400,
            observation_period_end_date=later[-1],
        )
        kinds = rng.choice([cdm.OUTPATIENT] * 8 + [cdm.EMERGENCY, cdm.INPATIENT], len(who))
        for people, days, kind in ((who, when, kinds), *((person, d, 0) for d in later)):
            insert(
                "visit_occurrence", person_id=people, visit_start_date=days, visit_concept_id=kind
            )
        result = {"measurement_concept_id": cdm.PCR, "value_as_concept_id": cdm.POSITIVE}
        insert("measurement", person_id=person, measurement_date=index, **result)
        insert(
            "condition_occurrence",
            person_id=person[label > 0],
            condition_start_date=later[0][label > 0],
            condition_concept_id=np.where(label == 1, cdm.LONG_COVID, cdm.MIS)[label > 0],
        )
        rows = 0
        for number, (table, rate) in enumerate(RATES.items()):
            prefix, date = EVENT_TABLES[table]
            edges, leaves, branch = hierarchy(FIRST_INVENTED_ID + number * sum(WIDTHS), rng)
            connection.register("edge", edges)
            connection.execute(
                "INSERT INTO concept_ancestor WITH RECURSIVE path (above, below, steps) AS ("
                "SELECT parent, child, 1 FROM edge UNION "
                "SELECT parent, below, steps + 1 FROM path JOIN edge ON above = child) "
                "SELECT above, below, MIN(steps), MAX(steps) FROM path GROUP BY ALL"
            )
            at = np.repeat(np.arange(len(who)), rng.poisson(rate, len(who)))
            common = rng.lognormal(0, 1, len(leaves))
            concept = np.empty(len(at), np.int64)
            for kind in range(3):
                # Each illness raises its own tenth of the branches.
                weights = common * np.where((kind > 0) & (branch % 10 == kind), 2.5, 1)
                here = label[who[at]] == kind
                concept[here] = rng.choice(leaves, here.sum(), p=weights / weights.sum())
            insert(table, person_id=who[at], **{date: when[at], f"{prefix}_concept_id": concept})
            rows += len(at)
    print(f"{children:,} synthetic children, {(label > 0).sum():,} cases, {rows:,} coded events")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        db, model, out = (Path(scratch, name) for name in ("cdm.duckdb", "model", "out"))
        write_cdm(db, PAPER_CHILDREN, np.random.default_rng(11))
        for command in ("train", "score"):
            cost = measure("pediatric", command, "--db", db, "--model", model, "--out", out)
            cuts = json.loads((out / "summary.json").read_text())["cuts"]
            print(f"{command}, {cuts} cuts: {cost} (CPU s / wall s / peak GB)", flush=True)


if __name__ == "__main__":
    main()
