"""Comparing what a study left on two engines."""

import pandas as pd

from pasc_omop.database.results import COLUMNS
from pasc_omop.methods import evaluation


def assert_equal_results(both, *tables):
    for table in tables:
        columns = COLUMNS[table].replace(", run_id", "")
        expected, found = (site.result(table, columns) for site in both)
        assert expected
        pd.testing.assert_frame_equal(pd.DataFrame(found), pd.DataFrame(expected), rtol=1e-9)


def assert_equal_reports(expected, found):
    names = sorted(path.name for path in expected.glob("*.csv"))
    assert names
    assert sorted(path.name for path in found.glob("*.csv")) == names
    for name in names:
        pd.testing.assert_frame_equal(pd.read_csv(found / name), pd.read_csv(expected / name))


def auroc(cases, controls):
    return evaluation.auroc(evaluation.Sample.of(cases), evaluation.Sample.of(controls))
