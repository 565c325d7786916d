"""Times the whole demand study at the paper's size, from eight DuckDB CDMs."""

import argparse
import tempfile
from pathlib import Path

import duckdb

import pasc_omop
from benchmarks.measure import measure
from pasc_omop.clinical.code_groups import shipped_groups
from pasc_omop.database.cdm import TABLES, required_columns

SITES = 8


def enlarged(hospital, path, children):
    """Write a CDM of `children` cohort members, as copies of a hospital's own.

    Each copy gets other chronic conditions at random, from every group, so that the classes are
    fitted to as many patterns as a real cohort would have.
    """
    pasc_omop.cohorts(hospital.db)
    codes = [entries[0] for entries in shipped_groups("chronic_conditions").entries.values()]
    with duckdb.connect(path) as connection:
        connection.execute(f"""
            ATTACH '{hospital.db}' AS small;
            CREATE TEMPORARY TABLE copies AS
            SELECT subject_id AS original, ROW_NUMBER() OVER (ORDER BY copy, subject_id) AS new_id
            FROM (
                SELECT DISTINCT subject_id FROM small.results.pasc_cohort
                WHERE cohort_definition_id IN (4, 5)
            ), RANGE(1000) AS numbers(copy)
            ORDER BY new_id LIMIT {children}""")
        for table in TABLES:
            rows = f"FROM small.{table}"
            if "person_id" in required_columns(table):
                rows = (
                    f"SELECT event.* REPLACE (new_id AS person_id) {rows} AS event "
                    "INNER JOIN copies ON person_id = original ORDER BY new_id"
                )
            connection.execute(f"CREATE TABLE {table} AS {rows}")
        connection.execute(
            """INSERT INTO condition_occurrence
                (person_id, condition_concept_id, condition_start_date, condition_source_value)
            SELECT new_id, 0, DATE '2019-06-01', code
            FROM copies, (SELECT UNNEST(?) AS code) WHERE HASH(new_id, code) % 200 = 0""",
            [codes],
        )
        return connection.execute("SELECT COUNT(*) FROM condition_occurrence").fetchone()[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--children", type=int, default=432_165)
    children = parser.parse_args().children
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        hospitals = pasc_omop.synth(folder, sites=SITES, persons=30_000, seed=21)
        paths = [folder / f"large_{number}.duckdb" for number in range(SITES)]
        rows = sum(
            enlarged(hospital, path, -(-children // SITES))
            for hospital, path in zip(hospitals, paths, strict=True)
        )
        print(f"{children:,} synthetic children, with {rows:,} conditions", flush=True)
        named = [f"--site={path.stem}={path}" for path in paths]
        print(measure("demand", *named, "--out", folder / "out"))
        print((folder / "out" / "selection.csv").read_text())


if __name__ == "__main__":
    main()
