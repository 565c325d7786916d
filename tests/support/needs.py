"""What to do about a test that needs something which this machine lacks."""

import os

import pytest


def lacking(reason, *, ci_has_it=True):
    """Skip the test. In CI, where a skip would go unseen, fail it."""
    if ci_has_it and os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)
