import ast
import inspect

import pytest

import tokenbook

PUBLIC = [
    "Budget",
    "BudgetExceeded",
    "Metrics",
    "Recorder",
    "ReservationError",
    "TokenbookError",
    "UsageError",
    "report",
]


def test_the_public_names_are_these_and_each_is_documented():
    imported = {}
    exec("from tokenbook import *", imported)
    del imported["__builtins__"]
    assert sorted(tokenbook.__all__) == sorted(imported) == PUBLIC
    for name, value in imported.items():
        assert value.__name__ == name
        assert value.__doc__


def test_type_checkers_see_the_names_that_are_loaded_lazily():
    nodes = ast.walk(ast.parse(inspect.getsource(tokenbook)))
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    exported = {alias.asname: node.module for node in imports for alias in node.names if alias.asname}
    assert exported == {name: getattr(tokenbook, name).__module__ for name in PUBLIC}


def test_one_class_catches_every_error():
    assert issubclass(tokenbook.ReservationError, tokenbook.TokenbookError)
    assert issubclass(tokenbook.UsageError, tokenbook.TokenbookError)


def test_another_name_is_an_ordinary_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'Ledger'"):
        tokenbook.Ledger  # noqa: B018
