import os
from functools import partial
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import pasc_omop
from tests.support import postgres, sites

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _keys_kept_apart(tmp_path_factory):
    """A coordinator's keys would otherwise go in the home of whoever runs the tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def reference_data():
    if not (folder := os.environ.get("PASC_OMOP_REFERENCE_DATA")):
        pytest.skip("PASC_OMOP_REFERENCE_DATA does not name the folder of reference data")
    return Path(folder)


@pytest.fixture(scope="session")
def server():
    if not (binaries := postgres.find_binaries()):
        missing = "PostgreSQL's initdb is not installed"
        pytest.fail(missing) if os.environ.get("CI") else pytest.skip(missing)
    with postgres.running_server(binaries) as running:
        yield running


@pytest.fixture(params=["duckdb", "postgresql"])
def install(request, tmp_path):
    """Install a CDM on each engine in turn. On PostgreSQL the account can only read it."""
    running = request.getfixturevalue("server") if request.param == "postgresql" else None
    return partial(sites.install, folder=tmp_path, server=running)


@pytest.fixture(scope="session")
def hospitals(tmp_path_factory):
    """Three simulated hospitals. Copy one before running anything that writes."""
    return pasc_omop.synth(tmp_path_factory.mktemp("hospitals"), sites=3, persons=5000, seed=7)


@pytest.fixture(scope="session")
def trained(hospitals, tmp_path_factory):
    """The first hospital after training, the result, and the model's folder."""
    folder = tmp_path_factory.mktemp("trained")
    site = sites.install(hospitals[0].db, folder)
    result = pasc_omop.adult_train(site.db, model=folder / "model", out=folder / "out")
    return site, result, folder / "model"


@pytest.fixture(scope="session")
def model(trained):
    return trained[2]
