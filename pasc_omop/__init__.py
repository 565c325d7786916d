"""Long COVID phenotyping that runs inside a hospital's OMOP database."""

import logging
from importlib import import_module
from typing import TYPE_CHECKING

from pasc_omop.errors import InputError, PascError

if TYPE_CHECKING:
    from pasc_omop.jobs.adult import adult_score, adult_train
    from pasc_omop.jobs.check import check
    from pasc_omop.jobs.cohorts import cohorts
    from pasc_omop.jobs.demo import demo
    from pasc_omop.jobs.load import load
    from pasc_omop.jobs.multisite import demand, demand_class, subphenotypes
    from pasc_omop.jobs.network import network_init, network_lead, network_site
    from pasc_omop.jobs.pediatric import pediatric_score, pediatric_train
    from pasc_omop.jobs.settings import Settings
    from pasc_omop.jobs.sql import sql
    from pasc_omop.jobs.status import network_status
    from pasc_omop.jobs.synth import synth
    from pasc_omop.jobs.upkeep import clean, migrate

__all__ = [
    "InputError",
    "PascError",
    "Settings",
    "adult_score",
    "adult_train",
    "check",
    "clean",
    "cohorts",
    "demand",
    "demand_class",
    "demo",
    "load",
    "migrate",
    "network_init",
    "network_lead",
    "network_site",
    "network_status",
    "pediatric_score",
    "pediatric_train",
    "sql",
    "subphenotypes",
    "synth",
]

#: The module of each job whose name does not start with it.
_MODULES = {
    "clean": "upkeep",
    "demand": "multisite",
    "demand_class": "multisite",
    "migrate": "upkeep",
    "network_status": "status",
    "subphenotypes": "multisite",
}

# Without a handler, Python would print warnings for a caller who has not set up logging.
logging.getLogger(__name__).addHandler(logging.NullHandler())


def __getattr__(name: str) -> object:
    # Each job is imported on first use, so that `--help` does not wait for XGBoost.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = _MODULES.get(name, name.lower().partition("_")[0])
    return getattr(import_module(f"pasc_omop.jobs.{module}"), name)
