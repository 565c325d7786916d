"""Synthetic CDMs of the sizes and shapes that the suite times."""

import tempfile
from itertools import count
from pathlib import Path

import duckdb

import pasc_omop
from pasc_omop.database.cdm_fields import VOCABULARY_TABLES
from pasc_omop.database.loading import write_tables
from pasc_omop.synthetic import concepts, simulate_site
from pasc_omop.synthetic.vocabulary import FIRST_INVENTED_ID

#: The column of `person` that divides a hospital into three sites.
SITE_COLUMN = "care_site_id"
CONDITIONS_TO_AN_ADULT = 100
_SIMULATED_AT_ONCE = 200_000

_FINER, _DRUGS, _SOURCES, _ICD = 500_000, 2_500_000, 3_000_000, 100_000
_FIRST_FINER = FIRST_INVENTED_ID + 1_000_000
_FIRST_DRUG = _FIRST_FINER + _FINER
_FIRST_SOURCE = _FIRST_DRUG + _DRUGS
_CODED_TABLES = {
    "condition_occurrence": "condition",
    "measurement": "measurement",
    "drug_exposure": "drug",
    "procedure_occurrence": "procedure",
}


def hospital(path, persons, seed):
    write_tables(path, simulate_site(1, persons, seed).tables)
    with duckdb.connect(path) as connection:
        connection.execute(f"UPDATE person SET {SITE_COLUMN} = HASH(person_id) % 3")


def _tables(connection):
    """Return each table of the attached `source`, and whether it has a person_id."""
    return connection.execute(
        "SELECT table_name, BOOL_OR(column_name = 'person_id') FROM information_schema.columns "
        "WHERE table_catalog = 'source' AND table_schema = 'main' GROUP BY 1"
    ).fetchall()


def with_real_size_vocabulary(path, source):
    """Copy a hospital into 6 million concepts, with its events recoded and in no order.

    A third of the events move to finer concepts, and have a source concept. People's ids are
    64-bit hashes. Some 2% of the drugs descend from those that the concept sets name.
    """
    with duckdb.connect(path) as connection:
        connection.execute(f"ATTACH '{source}' AS source (READ_ONLY)")
        _enlarge_vocabulary(connection)
        for table, by_person in _tables(connection):
            if table in VOCABULARY_TABLES:
                connection.execute(f"CREATE TABLE IF NOT EXISTS {table} AS FROM source.{table}")
                continue
            changes = ["CAST(HASH(person_id) >> 1 AS BIGINT) AS person_id"] * by_person
            rows = f"source.{table} AS event"
            if prefix := _CODED_TABLES.get(table):
                plain = (
                    f"{prefix}_concept_id >= {FIRST_INVENTED_ID} AND {prefix}_source_concept_id = 0"
                )
                rows += (
                    f" LEFT JOIN finer ON IF({plain}, {prefix}_concept_id, NULL) = parent"
                    " AND CAST(POWER(HASH(event.rowid) % 1000 / 333, 3) * 30 AS BIGINT) = place"
                )
                changes += [
                    f"COALESCE(id, {prefix}_concept_id) AS {prefix}_concept_id",
                    f"COALESCE(id - {_FIRST_FINER} + {_FIRST_SOURCE + _ICD}, "
                    f"{prefix}_source_concept_id) AS {prefix}_source_concept_id",
                    f"COALESCE({prefix}_source_value, 'Local code ' || {prefix}_concept_id) "
                    f"AS {prefix}_source_value",
                ]
            replaced = f"REPLACE ({', '.join(changes)})" if changes else ""
            connection.execute(
                f"CREATE TABLE {table} AS SELECT event.* {replaced} FROM {rows} "
                "ORDER BY HASH(event.rowid, 1)"
            )


def _enlarge_vocabulary(connection):
    valid = "DATE '1970-01-01' AS valid_start_date, DATE '2099-12-31' AS valid_end_date"
    connection.execute(f"""
        CREATE TEMPORARY TABLE standard AS
        SELECT concept_id, domain_id, ROW_NUMBER() OVER (ORDER BY concept_id) - 1 AS number,
            COUNT(*) OVER () AS size
        FROM source.concept WHERE standard_concept = 'S';

        CREATE TEMPORARY TABLE finer AS
        SELECT {_FIRST_FINER} + size * range + number AS id, concept_id AS parent, range AS place,
            domain_id
        FROM standard, RANGE(100) WHERE size * range + number < {_FINER};

        CREATE TEMPORARY TABLE added AS
        SELECT id, domain_id, 'Synthetic' AS vocabulary_id, id AS maps_to, parent FROM finer
        UNION ALL
        SELECT {_FIRST_DRUG} + range, 'Drug', 'Synthetic', {_FIRST_DRUG} + range,
            {_FIRST_DRUG} + (range - 1) // 3
        FROM RANGE({_DRUGS})
        UNION ALL
        SELECT {_FIRST_SOURCE} + range, 'Condition', IF(range < {_ICD}, 'ICD10CM', 'Synthetic'),
            {_FIRST_FINER} + IF(range < {_ICD}, range, range - {_ICD}), NULL
        FROM RANGE({_SOURCES});

        CREATE TABLE concept AS FROM source.concept;
        INSERT INTO concept BY NAME
        SELECT id AS concept_id, 'Concept ' || MD5(id::VARCHAR) || ' (synthetic)' AS concept_name,
            domain_id, vocabulary_id, IF(id = maps_to, 'S', NULL) AS standard_concept,
            IF(
                vocabulary_id = 'ICD10CM',
                PRINTF('%c%02d.%02dX', (65 + id % 20)::INT, id // 20 % 100, id // 2000 % 100),
                'S' || id
            ) AS concept_code,
            {valid}
        FROM added ORDER BY HASH(id);

        CREATE TABLE concept_relationship AS FROM source.concept_relationship;
        INSERT INTO concept_relationship BY NAME
        SELECT concept_id_1, concept_id_2, relationship_id, {valid} FROM (
            SELECT id, maps_to, 'Maps to' FROM added
            UNION ALL SELECT maps_to, id, 'Mapped from' FROM added
            UNION ALL SELECT id, parent, 'Is a' FROM added WHERE id = maps_to
            UNION ALL SELECT parent, id, 'Subsumes' FROM added WHERE id = maps_to
        ) AS related (concept_id_1, concept_id_2, relationship_id)
        ORDER BY HASH(concept_id_1, relationship_id);

        CREATE TABLE concept_ancestor AS FROM source.concept_ancestor;
        INSERT INTO concept_ancestor FROM (
            WITH RECURSIVE path (above, below, steps) AS (
                SELECT range, range, 0 FROM RANGE({_DRUGS})
                UNION ALL SELECT (above - 1) // 3, below, steps + 1 FROM path WHERE above > 0
            )
            SELECT {_FIRST_DRUG} + above, {_FIRST_DRUG} + below, steps, steps FROM path
            UNION ALL SELECT id, id, 0, 0 FROM finer
            UNION ALL
            SELECT ancestor_concept_id, id, min_levels_of_separation + 1,
                max_levels_of_separation + 1
            FROM finer INNER JOIN source.concept_ancestor ON parent = descendant_concept_id
            UNION ALL
            SELECT IF(range % 100 = 0, {concepts.METHYLPREDNISOLONE}, {concepts.NOREPINEPHRINE}),
                {_FIRST_DRUG} + range, 2, 2
            FROM RANGE(0, {_DRUGS}, 50)
        ) AS paths (above, below, shortest, longest)
        ORDER BY HASH(above, below)""")


def adults_only(path, adults, seed):
    """Write a CDM of exactly `adults` members of the adult cohort, with 100 conditions to each.

    They are different people, from as many hospitals as it takes. So that few are simulated in
    vain, those never infected are given a COVID-19 diagnosis.
    """
    for number in count(1):
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            source = Path(scratch, "source.duckdb")
            persons = min(_SIMULATED_AT_ONCE, 2 * adults + 1000)
            write_tables(source, simulate_site(number, persons, seed).tables)
            adults -= _add_adults(path, source, adults)
        if not adults:
            return


def _add_adults(path, source, most):
    with duckdb.connect(source) as connection:
        connection.execute(f"""
            INSERT INTO condition_occurrence (person_id, condition_concept_id, condition_start_date)
            SELECT person_id, {concepts.COVID}, DATE '2020-04-01' + (HASH(person_id) % 900)::INT
            FROM person WHERE person_id NOT IN (
                SELECT person_id FROM condition_occurrence
                WHERE condition_concept_id = {concepts.COVID}
            )""")
    pasc_omop.cohorts(source)
    with duckdb.connect(path) as connection:
        connection.execute(f"ATTACH '{source}' AS source (READ_ONLY)")
        people = connection.execute(
            "SELECT person_id, COUNT(*) AS conditions FROM source.main.condition_occurrence "
            "JOIN source.results.pasc_cohort ON subject_id = person_id "
            "WHERE cohort_definition_id = 1 GROUP BY 1 ORDER BY 1"
        ).df()
        # Those with the shortest records are left out, until the rest have enough.
        while people["conditions"][:most].mean() < CONDITIONS_TO_AN_ADULT:
            people = people[people["conditions"] > people["conditions"].min()]
        connection.register("kept", people[:most])
        for table, by_person in _tables(connection):
            rows = f"FROM source.{table}"
            connection.execute(
                f"CREATE TABLE IF NOT EXISTS {table} AS {rows} WHERE {not by_person}"
            )
            if by_person:
                connection.execute(
                    f"INSERT INTO {table} {rows} SEMI JOIN kept USING (person_id) "
                    "ORDER BY person_id"
                )
    return len(people[:most])


def describe(path):
    tables = ("person", "condition_occurrence", "visit_occurrence", "concept", "concept_ancestor")
    with duckdb.connect(path, read_only=True) as connection:
        return ", ".join(
            f"{connection.execute(f'SELECT COUNT(*) FROM {table}').fetchone()[0]:,} {table}"
            for table in tables
        )
