"""Each study with separate processes, and what the folder then gives away."""

import json
import re
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from platformdirs import user_state_path
from scipy.optimize import nnls

import pasc_omop
from pasc_omop.federation.folder import Folder
from pasc_omop.federation.masks import unmasked_sum
from pasc_omop.federation.member import Member
from pasc_omop.federation.messages import MAX_BYTES
from pasc_omop.methods.latent_classes import SitePatterns
from pasc_omop.methods.network import Request
from tests.support import sites
from tests.support.command import pasc_omop as command
from tests.support.messages import coordinators_keys, masked_totals
from tests.support.studies import INDICATORS, NAMES, members, network_of, table

RESULT_TABLE = {"subphenotypes": "subphenotype", "demand": "demand_class"}
MOST_ROUNDS = {"subphenotypes": 40, "demand": 15}


@dataclass
class Finished:
    study: str
    work: Path
    installed: list

    @property
    def folder(self):
        return Folder(self.work / "shared")


def run_apart(study, hospitals, server, work):
    engines = (server, None, server)
    installed = [
        sites.install(h.db, work, engine) for h, engine in zip(hospitals, engines, strict=True)
    ]
    shared = work / "shared"
    command("network", "init", shared, "--study", study, "--sites", "A, B,C")
    commands = [["lead", shared, "--out", work / "out"]] + [
        ["site", shared, "--name", name, "--state", work / name, "--approve", *site.options]
        for name, site in zip(NAMES, installed, strict=False)
    ]
    with ExitStack() as stack:
        running = []
        for arguments in commands:
            process = subprocess.Popen(
                [sys.executable, "-m", "pasc_omop", "network", *arguments, "--wait"]
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            running.append(process)
        assert [process.wait(600) for process in running] == [0] * 4
    return Finished(study, work, installed)


@pytest.fixture(scope="module")
def subphenotypes(hospitals, server, tmp_path_factory):
    return run_apart("subphenotypes", hospitals, server, tmp_path_factory.mktemp("network"))


@pytest.fixture(scope="module")
def demand(hospitals, server, tmp_path_factory):
    return run_apart("demand", hospitals, server, tmp_path_factory.mktemp("network"))


@pytest.fixture(params=list(RESULT_TABLE))
def finished(request):
    return request.getfixturevalue(request.param)


def test_separate_processes_give_the_one_process_result(finished, hospitals, tmp_path):
    together = [sites.install(hospital.db, tmp_path) for hospital in hospitals]
    named, settings = network_of(together)
    expected = getattr(pasc_omop, finished.study)(named, out=tmp_path, settings=settings).summary
    out = finished.work / "out"
    found = json.loads((out / "summary.json").read_text())
    assert found["log_likelihood"] == pytest.approx(expected["log_likelihood"], rel=1e-6)
    assert found["rounds"] <= MOST_ROUNDS[finished.study]
    for name in (Path(name).stem for name in expected["tables"] if name != "selection.csv"):
        pd.testing.assert_frame_equal(table(out, name), table(tmp_path, name), atol=1e-5, rtol=1e-6)
    for apart, alike in zip(finished.installed, together, strict=True):
        result = RESULT_TABLE[finished.study], "person_id, class_id"
        assert apart.result(*result) == alike.result(*result) != []
    assert (finished.folder.report / "report.html").read_bytes() == (
        out / "report.html"
    ).read_bytes()
    assert "Finished" in command("network", "status", finished.folder.root).stdout


def test_a_site_logs_all_it_sent_and_drops_its_extract(finished):
    state, folder = finished.work / "A", finished.folder
    log = [json.loads(line) for line in (state / "log.jsonl").read_text().splitlines()]
    sent = [folder.joining_path("A")] + [
        folder.answer_path(n + 1, "A") for n in range(folder.open_round())
    ]
    assert [(state / entry["copy"]).read_bytes() for entry in log] == [
        path.read_bytes() for path in sent
    ]
    assert not (state / "extract.parquet").exists()


def test_no_file_holds_a_person_id_a_secret_or_a_small_count(finished, server):
    people = np.array(
        [
            id_
            for site in finished.installed
            for (id_,) in site.query("SELECT person_id FROM {cdm}.person")
        ]
    )
    key_files = [*finished.work.glob("*/keys"), *user_state_path("pasc-omop").iterdir()]
    keys = [path.read_bytes()[at : at + 32] for path, at in product(key_files, (0, 32))]
    secrets = [server.password.encode(), *keys, *(key.hex().encode() for key in keys)]
    folder, as_text = finished.folder, {str(id_).lstrip("-").encode() for id_ in people}
    for path in (*folder.root.rglob("*.*"), *(finished.work / "out").iterdir()):
        content = path.read_bytes()
        assert len(content) <= MAX_BYTES
        assert not any(secret in content for secret in secrets)
        text, *_, numbers = content.split(b"\n", 2) if path.suffix == ".msg" else (content, b"")
        assert not as_text & set(re.findall(rb"(?<![\w.])\d{8,}(?!\w)", text)), path
        for kind in ("<i8", "<f8"):
            assert not np.isin(np.frombuffer(numbers, kind), people.astype(kind)).any(), path
        if path.suffix == ".csv":
            counts = (
                pd.read_csv(path).filter(regex="people|in_class|effective_size").stack().dropna()
            )
            assert (counts % 11 == 0).all(), path

    roster = folder.roster()
    for card in roster.each("card").values():
        assert all((n or 0) % 11 == 0 for left in card["attrition"].values() for n in left.values())
    slots = 0
    for number, site in product(range(1, folder.open_round() + 1), folder.sites):
        for arrays in folder.answer(folder.request(number, roster), site, roster).numbers():
            for name, values in arrays.items():
                if values.dtype == np.uint64:
                    # Read as the sum of one site, a masked number is nowhere near a count.
                    assert np.sum(abs(unmasked_sum([values])) <= 10) <= 1
                elif name in ("by_site_classes", "by_site_levels"):
                    assert (values[0] % 11 == 0).all()
                    slots += 1
                elif "status" not in name:
                    open_values = values[0] if name.startswith("by_site") else values
                    assert not np.isin(open_values, range(2, 11)).any(), name
    assert slots


def is_small(values):
    return np.isin(values.round(4), range(1, 11))


def test_no_small_count_follows_from_the_folders_totals(finished):
    folder, small = finished.folder, 0
    roster, keys = folder.roster(), coordinators_keys(folder)
    for number in range(1, folder.open_round() + 1):
        true, added_up = masked_totals(folder, number, keys), masked_totals(folder, number)
        for name, values in added_up.items():
            small += is_small(true[name]).sum()
            assert not (abs(values - true[name]) < 0.5).any(), name
    assert small > 0

    # The requests and the result are made from those totals, so they are noise to a reader too.
    member = Member(folder, "A", finished.work / "A")
    led = [folder.request(number, roster) for number in range(1, folder.open_round() + 1)]
    for message in (*led, folder.result(roster)):
        plain = [values.ravel() for arrays in member.opened(message) for values in arrays.values()]
        seen = np.frombuffer(message.payload, "<u8")
        assert not np.isin(np.concatenate([[], *plain]).view("<u8"), seen).any()


def test_a_risk_times_its_arms_size_is_not_the_count_of_a_rare_outcome(demand, hospitals, tmp_path):
    children = pd.concat(
        members(site, "demand")[0]
        .join(
            pd.Series(dict(site.result("demand_class", "person_id, class_id")), name="class_id"),
            on="person_id",
        )
        .assign(site=name)
        for name, site in zip(NAMES, demand.installed, strict=False)
    )
    arms = children.groupby(["site", "class_id", "infected"])
    events, sizes = arms.sum(numeric_only=True).filter(like="outcome_"), arms.size()

    def share_found(out):
        """The reader is even told each arm's size, which is never released."""
        effects = table(out, "effects").query("estimator == 'target_only'")
        found = [
            round(risk * sizes[*cell, arm]) == true
            for cell, rows in effects.dropna(subset="risk_difference").groupby(["site", "class_id"])
            for arm, column in enumerate(("risk_unexposed", "risk_exposed"))
            for risk, true in zip(rows[column], events.loc[*cell, arm], strict=True)
            if 1 <= true <= 10
        ]
        assert len(found) > 200
        return np.mean(found)

    named, settings = network_of([sites.install(hospital.db, tmp_path) for hospital in hospitals])
    with patch("pasc_omop.methods.transfer.site.perturb_events", lambda cells, *_: cells):
        pasc_omop.demand(named, out=tmp_path, settings=settings)
    # Guessing among the five counts that a blurred one can stand for would find a fifth.
    assert share_found(tmp_path) > 0.4 > 0.2 > share_found(demand.work / "out")


def rebuild(exchanges):
    """Return the counts of the 1,024 patterns that best explain a site's gradients."""
    patterns = np.array(list(product((0, 1), repeat=len(INDICATORS))), float)
    equations, sums = [], []
    for asked, shares, gradient in exchanges:
        angles = asked["parameters"]
        chance = np.clip(np.sin(angles) ** 2, 1e-12, 1 - 1e-12)
        joint = shares[..., None] * np.exp(
            np.log(chance) @ patterns.T + np.log1p(-chance) @ (1 - patterns.T)
        )
        posterior = joint / joint.sum(axis=1, keepdims=True)
        usable = (chance > 0.02) & (chance < 0.98)
        equations.append((posterior[:, :, None] * (patterns.T - chance[..., None]))[usable])
        sums.append((gradient * chance * (1 - chance))[usable] / np.sin(2 * angles[usable]))
    return nnls(np.vstack(equations), np.concatenate(sums), maxiter=100_000)[0].round()


def test_a_sites_table_can_be_rebuilt_from_its_sums_but_not_from_the_folder(subphenotypes):
    rows = members(subphenotypes.installed[1], "subphenotypes")[0].query("acute == 0")[
        list(INDICATORS)
    ]
    truth = np.bincount(rows.to_numpy(int) @ 2 ** np.arange(9, -1, -1), minlength=1024)
    site, folder = SitePatterns(rows, list(INDICATORS), cohort="misc"), subphenotypes.folder
    roster = folder.roster()
    request = folder.request(2, roster)
    plain, masked = [], []
    answered = zip(
        request.header.sections,
        Member(folder, "B", subphenotypes.work / "B").opened(request),
        folder.answer(request, "B", roster).numbers(),
        strict=True,
    )
    for section, asked, sent in answered:
        if section.cohort == "misc" and "rate_terms" not in asked:
            # The rebuilder is even told the site's own shares, which no message holds.
            few = {
                name: a[:12] if name in ("parameters", "shares", "slack") else a
                for name, a in asked.items()
            }
            exact = {**few, "slack": np.full_like(few["slack"], 1e-12)}
            sums = site.answer(Request("misc", "gradient", exact))
            shares = sums["class_sizes"] + asked["barrier"]
            plain.append((few, shares, sums["gradient"]))
            masked.append((few, shares, unmasked_sum([sent["gradient"][:12]])))
    assert np.array_equal(rebuild(plain), truth)
    guessed = rebuild(masked)
    assert np.mean(guessed[truth > 0] == truth[truth > 0]) < 0.05
