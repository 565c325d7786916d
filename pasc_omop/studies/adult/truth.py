"""A simulated hospital's published scores beside its truth."""

from pathlib import Path

import duckdb
import pandas as pd

from pasc_omop.methods.evaluation import Interval, auroc
from pasc_omop.phenotyping.evaluation import cases_and_controls


def scores_and_truth(db: Path, truth_file: Path) -> pd.DataFrame:
    with duckdb.connect(db) as connection:
        scored = connection.execute("FROM results.pasc_adult_person").df()
    return scored.merge(pd.read_csv(truth_file), on="person_id")


def uncoded_auroc(db: Path, truth_file: Path) -> Interval:
    people = scores_and_truth(db, truth_file).query("not long_covid_code")
    named = people.rename(columns={"max_score": "score", "long_covid": "case"})
    return auroc(*cases_and_controls(named))
