"""What users stored with a released version opens whole."""

import shutil
from pathlib import Path

import duckdb
import pandas as pd
import pytest

import pasc_omop
from tests.support import sites

SCORES = {
    "adult": {
        "adult_score": "person_id, window_start, window_end, score",
        "adult_person": "person_id, max_score, window_start, probable",
    },
    "pediatric": {
        "pediatric_score": "person_id, index_date, p_none, p_pasc, p_misc, diagnosis",
        "pediatric_driver": "person_id, outcome, place, feature, feature_value, contribution",
    },
}


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    shutil.unpack_archive(Path(__file__).with_name("0.1.0.zip"), folder)
    pasc_omop.load(folder / "cdm", db=folder / "cdm.duckdb")
    return folder


def stored(release, table, columns="*"):
    path = release / "results" / f"pasc_{table}.parquet"
    return duckdb.sql(f"SELECT {columns} FROM '{path}' ORDER BY ALL")


def with_stored_results(release, install):
    site = install(release / "cdm.duckdb")
    created = (release / "results" / "schema.sql").read_text()
    created = created.replace("SCHEMA results", "SCHEMA IF NOT EXISTS {results}")
    site.query(created.replace("results.", "{results}.").replace("DOUBLE", "FLOAT8"))
    for path in (release / "results").glob("*.parquet"):
        if not site.server:
            site.query(f"INSERT INTO {{results}}.{path.stem} FROM '{path}'")
            continue
        copying = f"COPY {site.schemas['results_schema']}.{path.stem} FROM STDIN"
        with site.server.owner() as owner, owner.cursor().copy(copying) as copy:
            for row in duckdb.read_parquet(str(path)).fetchall():
                copy.write_row(row)
    if site.server:
        for table in site.result_tables():
            site.query(f"ALTER TABLE {{results}}.{table} OWNER TO analyst")
    return site


@pytest.mark.parametrize("study", SCORES)
def test_a_released_model_gives_the_scores_that_it_gave(release, install, study):
    site = install(release / "cdm.duckdb")
    score = getattr(pasc_omop, f"{study}_score")
    score(site.db, model=release / f"{study}_model", settings=site.settings())
    for table, columns in SCORES[study].items():
        then, now = stored(release, table, columns).fetchall(), site.result(table, columns)
        assert len(then) > 100
        pd.testing.assert_frame_equal(pd.DataFrame(now), pd.DataFrame(then), rtol=0, atol=1e-5)


def test_released_result_tables_keep_every_row_when_migrated(release, install):
    site = with_stored_results(release, install)
    pasc_omop.migrate(site.db, settings=site.settings())
    for path in (release / "results").glob("*.parquet"):
        if (table := path.stem.removeprefix("pasc_")) != "schema_version":
            then = stored(release, table)
            assert site.result(table, ", ".join(then.columns)) == then.fetchall() != []


@pytest.mark.parametrize("study", ["subphenotypes", "demand"])
def test_a_released_network_folder_opens_for_everyone_in_it(release, study, tmp_path):
    kept = shutil.copytree(release / study, tmp_path / study)
    folder = kept / "folder"

    def contents(place):
        files = (path for path in place.rglob("*") if path.is_file())
        return {path.relative_to(place): path.read_bytes() for path in files}

    before = contents(folder)
    status = pasc_omop.network_status(folder)
    assert (status.finished, status.problems) == (True, [])
    assert pasc_omop.network_lead(folder, out=tmp_path / "out", keys=kept / "keys").finished
    assert contents(tmp_path / "out") == contents(folder / "report")
    site = sites.install(release / "cdm.duckdb", tmp_path)
    assert pasc_omop.network_site(folder, name="B", db=site.db, state=kept / "state_B").finished
    assert contents(folder) == before


def test_a_study_that_an_earlier_release_left_unfinished_names_that_release(release, tmp_path):
    kept = shutil.copytree(release / "demand", tmp_path / "demand")
    (kept / "folder" / "result.msg").unlink()
    assert not pasc_omop.network_status(kept / "folder").finished
    with pytest.raises(pasc_omop.InputError, match=r"is from pasc-omop 0\.1\.0.*install"):
        pasc_omop.network_lead(kept / "folder", out=tmp_path / "out", keys=kept / "keys")
