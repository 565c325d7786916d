"""Which database and settings each site gets, from options and a settings file together."""

from pasc_omop.federation.folder import Folder
from tests.support.command import pasc_omop as command
from tests.support.small_study import children


def test_a_typed_database_comes_before_the_files_and_no_sites_settings_are_lost(tmp_path):
    children(0).write(tmp_path / "a.duckdb")
    config, shared = tmp_path / "study.toml", tmp_path / "shared"
    config.write_text('sites = ["A", "B", "C"]\n[site.a]\ndb = "a.duckdb"\n')
    failed = command(
        "subphenotypes", "--db", tmp_path / "absent.duckdb", "--config", config, status=2
    )
    assert "absent.duckdb" in failed.stderr

    command("network", "init", shared, "--study", "subphenotypes", "--config", config)
    registering = ["network", "site", shared, "--name", "A", "--state", tmp_path / "A", "--approve"]
    command(*registering, "--config", config)
    assert Folder(shared).yet_to_register() == ["B", "C"]

    config.write_text('db = "a.duckdb"\n[site.Z]\ndata_end = 2022-01-01\n')
    assert "names no site" in command(*registering, "--config", config, status=2).stderr
