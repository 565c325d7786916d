"""Studies from another package, which is installed as a user would install it."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from tests.support import sites
from tests.support.command import pasc_omop

EXAMPLE = Path(__file__).parents[2] / "examples" / "more_studies"


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    target = tmp_path_factory.mktemp("installed")
    install = ["install", "--quiet", "--no-index", "--no-build-isolation", "--target", target]
    subprocess.run([sys.executable, "-m", "pip", *install, EXAMPLE], check=True)
    paths = filter(None, [str(target), os.environ.get("PYTHONPATH")])
    return partial(pasc_omop, PYTHONPATH=os.pathsep.join(paths))


def test_both_are_in_the_help_and_in_check(command, hospitals, tmp_path):
    listed = command("--help").stdout
    assert all(words in listed for words in ("Who probably has asthma?", "reinfection"))
    assert "asthma" not in pasc_omop("--help").stdout
    checked = command("check", *sites.install(hospitals[0].db, tmp_path).options).stdout
    for job in ("asthma train", "asthma score", "reinfection", "adult train"):
        assert f"{job}: can run." in checked


def test_the_phenotype_trains_and_scores_with_its_own_settings(command, hospitals, tmp_path):
    here, there = (sites.install(hospital.db, tmp_path) for hospital in hospitals[:2])
    (tmp_path / "site.toml").write_text("model = 'model'\n[asthma]\nthreshold = 0.15\nfolds = 3")
    given = "--config", tmp_path / "site.toml", "--out", tmp_path / "out"

    def flagged(site):
        return [row for row in site.result("cohort") if row[0] == 102]

    command("asthma", "train", *here.options, *given)
    held_out = flagged(here)
    assert len(here.result("fold_model", "fold")) == 3
    command("asthma", "score", *here.options, *given)
    assert flagged(here) == held_out != []
    said = command("asthma", "score", *there.options, *given).stdout
    assert f"{len(flagged(there)):,} are flagged" in said
    assert "The model flags about" in (tmp_path / "out" / "report.html").read_text()


def test_the_study_across_sites_runs_through_a_folder(command, hospitals, tmp_path):
    dbs = {name: sites.install(h.db, tmp_path) for name, h in zip("ABC", hospitals, strict=True)}
    shared, out = tmp_path / "shared", tmp_path / "out"
    command("network", "init", shared, "--study", "reinfection", "--sites", "A,B,C")
    for _ in ("joining", "the one round"):
        for name, site in dbs.items():
            own = "--name", name, "--state", tmp_path / name, *site.options
            command("network", "site", shared, *own, "--approve")
        said = command("network", "lead", shared, "--out", out).stdout
    assert "Finished, in 1 rounds" in said
    assert "Finished" in command("network", "site", shared, *own).stdout

    spans = [
        (end - start).days
        for site in dbs.values()
        for cohort_id, _, start, end in site.result("cohort")
        if cohort_id == 103
    ]
    summary = json.loads((out / "summary.json").read_text())
    assert summary["people"] == pytest.approx(len(spans), abs=5)
    assert summary["reinfected"] == pytest.approx(sum(days >= 90 for days in spans), abs=5)
    in_one_process = command("reinfection", *(f"--site={name}={s.db}" for name, s in dbs.items()))
    assert f"{summary['share']:.0%} of the infected" in in_one_process.stdout
