"""Small cohorts of children, and the pediatric study's SQL as far as a test needs it."""

import duckdb
import numpy as np
import pandas as pd

import pasc_omop
from pasc_omop.phenotyping.phenotype import Folds
from pasc_omop.studies.pediatric import features
from pasc_omop.studies.pediatric.cohort import build_cohort
from tests.support import sites
from tests.support.cdm import LOCAL, LONG_COVID, MIS, PCR, POSITIVE

#: 2021-05-15.
INDEX = 500
FOLDS = Folds(seed=0, folds=5)
#: One small fit in each of two folds.
QUICK = {"folds": 2, "replicates": 199, "grid": {"trees": [40], "max_depth": [3]}}
#: Six more measurements at every visit, as where vital signs reach the CDM.
VITAL_SIGNS = (
    "INSERT INTO measurement (person_id, measurement_date, measurement_concept_id) "
    f"SELECT person_id, visit_start_date, {LOCAL} + sign "
    "FROM visit_occurrence, RANGE(1, 7) AS signs (sign)"
)


def child(cdm, person_id, tested=INDEX, born=(2012, 6, 15), visits=(400, 401), **more):
    """Add a child who is in the cohort, unless told otherwise. `visits` count from INDEX."""
    cdm.person(person_id, born, **more)
    if tested is not None:
        cdm.test(person_id, tested, PCR, POSITIVE)
    for day in visits:
        cdm.visit(person_id, INDEX + day)
    return cdm


def members(installed, **pediatric):
    """Return the cohort, and its children by person id."""
    with installed.built(pediatric=pediatric) as site:
        cohort = build_cohort(site, site.settings.pediatric, FOLDS)
        return cohort, site.workspace.read("pediatric/member").set_index("person_id")


def inputs(installed, cuts, **pediatric):
    """Return {person: {feature: value}} for the counts and cuts that are not 0."""
    with installed.built(pediatric={"use_test_count": True, **pediatric}) as site:
        workspace, settings = site.workspace, site.settings.pediatric
        layout = features.ChildLayout(cuts, settings)
        build_cohort(site, settings, FOLDS)
        features.build_events(workspace, settings)
        features.build_vectors(workspace, layout)
        people = workspace.read("pediatric/member").sort_values("child")["person_id"]
        matrix = features.read_matrix(workspace, layout).toarray()
    frame = pd.DataFrame(matrix, people, layout.columns)
    frame = frame.loc[:, (layout.inputs["family"] != "demographic").to_numpy()]
    return {person: row[row != 0].to_dict() for person, row in frame.iterrows()}


def with_random_labels(db, folder, seed, share=0.15):
    """Install a simulated CDM in which a random `share` of the cohort, and no other, is diagnosed.

    A diagnosis is dated at one of the child's own later visits, as a real one would be.
    """
    unlabelled = [
        f"DELETE FROM {table} WHERE {prefix}_source_value IN ('U09.9', 'B94.8', 'M35.81') "
        f"OR {prefix}_concept_id IN ({LONG_COVID}, {MIS})"
        for table, prefix in (("condition_occurrence", "condition"), ("observation", "observation"))
    ]
    site = sites.install(db, folder, then=unlabelled)
    pasc_omop.cohorts(site.db)
    with duckdb.connect(site.db) as connection:
        visits = connection.execute(
            "SELECT person_id, visit_start_date FROM visit_occurrence "
            "JOIN results.pasc_cohort ON person_id = subject_id AND cohort_definition_id = 2 "
            "WHERE visit_start_date > cohort_start_date ORDER BY ALL"
        ).df()
        rng = np.random.default_rng(seed)
        drawn = visits.groupby("person_id").sample(1, random_state=rng)
        connection.register("drawn", drawn.sample(frac=share, random_state=rng))
        connection.execute(
            "INSERT INTO condition_occurrence (person_id, condition_start_date, "
            f"condition_concept_id) SELECT *, {LONG_COVID} FROM drawn"
        )
    return site


def scores_with_truth(site, hospital):
    columns = ["person_id", "diagnosis", "unfinished", "p_pasc", "p_misc"]
    scores = pd.DataFrame(site.result("pediatric_score", ", ".join(columns)), columns=columns)
    return scores.merge(pd.read_csv(hospital.truth), on="person_id")
