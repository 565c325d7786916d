"""Runs one public method on simulated data, for the suite: `METHOD SCALE SEED`."""

import sys

import numpy as np
import pandas as pd

from pasc_omop import methods
from tests.support.tree_scan import cohort, layered_edges


def fit_latent_classes(rng, scale):
    """5,000 patients at 9 sites, 30 items and 4 classes."""
    member = rng.integers(4, size=5000 * scale)
    items = rng.random((len(member), 30)) < rng.beta(1, 3, (4, 30))[member]
    methods.fit_latent_classes(items, 4, site=rng.integers(9, size=len(member)))


def _scanned(rng, scale):
    """10,000 nodes, and 10,000 people with 20 codes each."""
    size = 10_000 * scale
    return layered_edges(rng, size, 8), cohort(rng, size, size, size // 40, mean_days=20)


def scan_counts(rng, scale):
    edges, people = _scanned(rng, scale)
    methods.scan_counts(edges, people.counts())


def scan_persons(rng, scale):
    edges, people = _scanned(rng, scale)
    methods.scan_persons(edges, people.events, people.is_case, activity=people.days)


def transfer_effect(rng, scale):
    """40,000 patients at 8 sites, with 10 continuous covariates."""
    size = 40_000 * scale
    patients = pd.DataFrame(rng.normal(size=(size, 10))).add_prefix("x")
    covariates, lean = list(patients), patients["x0"] / 50
    patients["site"] = rng.integers(8, size=size)
    patients["exposed"] = (rng.random(size) < 0.2 + lean).astype(int)
    patients["outcome"] = (rng.random(size) < 0.1 + lean + patients["exposed"] / 50).astype(int)
    methods.transfer_effect(patients, target=0, covariates=covariates)


def fit_null(rng, scale):
    """100 negative controls."""
    errors = rng.uniform(0.05, 0.6, 100 * scale)
    methods.fit_null(rng.normal(0.1, np.hypot(errors, 0.1)), errors)


METHODS = {
    method.__name__: method
    for method in (fit_latent_classes, scan_counts, scan_persons, transfer_effect, fit_null)
}

if __name__ == "__main__":
    name, scale, seed = sys.argv[1:]
    METHODS[name](np.random.default_rng(int(seed)), int(scale))
