"""Marks for the tests that only `.ci/run` runs. docs/contributing.md says which those may be."""

import os

import pytest

IS_CI = os.environ.get("CI") == "true"
ci_only = pytest.mark.ci_only
DATABASES = ["sqlite", pytest.param("postgresql", marks=ci_only)]


def sampled(place, one_in):
    """The marks for one of many inputs that test the same thing. CI runs all of them."""
    return [ci_only] if place % one_in else []


def some_of(inputs, one_in):
    """The inputs that `sampled` leaves unmarked, for a test that needs no other marks."""
    return list(inputs)[:: 1 if IS_CI else one_in]
