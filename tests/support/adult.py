"""Running the adult study's SQL as far as a test needs it."""

from contextlib import contextmanager

from pasc_omop.studies.adult.cohort import build_cohort, build_labels
from pasc_omop.studies.adult.features import WindowLayout, build_vectors, upload_targets
from pasc_omop.studies.adult.settings import AdultSettings


@contextmanager
def labelled(installed, adult=None, **settings):
    """Yield the site with its cohort and labels built."""
    adult = AdultSettings.parse(adult or {})
    with installed.built(**settings) as site:
        build_cohort(site, adult)
        build_labels(site, adult)
        yield site


def window_features(installed, features, other_targets=(), adult=None, **settings):
    """Return {(person, window): (female, age bin, outpatient bin, inpatient bin, concepts)}."""
    layout = WindowLayout(features)
    targets = [*features, *other_targets]
    with labelled(installed, adult, **settings) as site:
        workspace = site.workspace
        upload_targets(workspace, targets, layout)
        workspace.create("adult/roll_up")
        workspace.create("adult/fold", seed=0, folds=1)
        build_vectors(workspace, layout, AdultSettings.parse(adult or {}))
        vectors = workspace.read("adult/window_vector")
    keys = list(zip(vectors["person_id"].tolist(), vectors["window_index"].tolist(), strict=True))
    assert len(keys) == len(set(keys))
    return {
        key: (*row[:4], {id_ for id_, flag in zip(features, row[4:], strict=True) if flag})
        for key, row in zip(keys, layout.unpack(vectors).tolist(), strict=True)
    }


def windows_with(found, person_id, concept):
    return sorted(
        w for (p, w), features in found.items() if p == person_id and concept in features[4]
    )
