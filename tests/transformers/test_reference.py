"""The reference page, and the docstrings that it is made from."""

import dataclasses
import doctest

import pytest

import beam_features as bf
from docs import make_reference

every_transformer = pytest.mark.parametrize("cls", make_reference.exported(), ids=lambda cls: cls.__name__)


def test_the_page_is_current():
    assert make_reference.PAGE.read_text(encoding="utf-8") == make_reference.page(), "Run `make docs`."


@every_transformer
def test_the_docstring_explains_missing_values_and_every_parameter(cls):
    assert "miss" in cls.__doc__.lower()
    declared = make_reference.declarations(cls)
    assert [field.name for field in dataclasses.fields(cls) if not declared[field.name][1]] == []


@every_transformer
def test_the_example_gives_what_it_shows(cls):
    scope = {"FeatureSpec": bf.FeatureSpec} | {other.__name__: other for other in make_reference.exported()}
    example = doctest.DocTestParser().get_doctest(cls.__doc__, scope, cls.__name__, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example)
    assert attempted
    assert not failed
