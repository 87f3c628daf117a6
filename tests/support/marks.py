"""Marks that several files of tests use."""

import sys

import pytest

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX's signals or files")


def thorough(*values, id=None):
    """One more case of a test, which only `make thorough` runs."""
    return pytest.param(*values, marks=[pytest.mark.thorough, pytest.mark.slow], id=id)
