"""Running a multi-site study's SQL, or the whole of it, on installed CDMs."""

import duckdb
import pandas as pd

from pasc_omop import Settings
from pasc_omop.database.cdm import TABLES
from pasc_omop.database.cdm_fields import VOCABULARY_TABLES
from pasc_omop.jobs.plans import load_study, make_plan
from pasc_omop.studies.subphenotypes import variables

#: The name of each of the subphenotypes' indicators, by its column.
INDICATORS = {each.column: each.name for each in variables.INDICATORS}
NAMES = ("A", "B", "C", "D")
#: Settings under which every study takes all of its steps, and fits little.
QUICK = {
    "adult": {"folds": 2, "boosting": {"trees": 5}},
    "pediatric": {"folds": 2, "replicates": 199, "grid": {"trees": [10], "max_depth": [3]}},
    "subphenotypes": {"classes": 2, "acute_classes": 2},
    "demand": {"classes": 1},
}


def members(installed, study, **settings):
    """Return the study's member table by person_id, and its cohorts."""
    plan = make_plan(study, ["A"], installed.settings(**settings))
    with installed.built(**settings) as site:
        cohorts = load_study(study).build_cohorts(site, plan)
        load_study(study).build_members(site, plan, cohorts)
        return site.workspace.read(load_study(study).members).set_index("person_id"), cohorts


def network_of(installed, **settings):
    """Return the sites and the settings of a study on several installed CDMs."""
    named = dict(zip(NAMES, installed, strict=False))
    own = {name: site.schemas for name, site in named.items()}
    return {name: site.db for name, site in named.items()}, Settings.parse(
        {"site": own, **settings}
    )


def pooled(hospitals, path):
    """Write one CDM of all the hospitals, in which person.hospital says whose patient each is."""
    with duckdb.connect(path) as connection:
        for name, hospital in zip(NAMES, hospitals, strict=False):
            connection.execute(f"ATTACH '{hospital.db}' AS {name} (READ_ONLY)")
        for table in TABLES:
            sources = NAMES[: 1 if table in VOCABULARY_TABLES else len(hospitals)]
            parts = (f"SELECT *, '{name}' AS hospital FROM {name}.{table}" for name in sources)
            connection.execute(f"CREATE TABLE {table} AS {' UNION ALL '.join(parts)}")
    return path


def table(out, name):
    return pd.read_csv(out / f"{name}.csv")


def classes_beside_truth(installed, hospitals, result_table):
    return pd.concat(
        pd.DataFrame(
            site.result(result_table, "person_id, class_id"), columns=["person_id", "class_id"]
        )
        .merge(pd.read_csv(hospital.truth))
        .assign(site=name)
        for name, site, hospital in zip(NAMES, installed, hospitals, strict=False)
    )
