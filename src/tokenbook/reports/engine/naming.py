"""What reports call the stored values, and which of them a typed name stands for."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from tokenbook.reports.engine.books import Books
from tokenbook.reports.engine.selection import matching, matching_projects
from tokenbook.usage.fields import DIMENSIONS

if TYPE_CHECKING:
    from tokenbook.reports.engine.project_names import Project

Values = tuple[str, ...]


class Naming:
    """A dimension with `named_from` has a property here, which gives its name for those stored values."""

    def __init__(self, books: Books) -> None:
        self._books = books

    @cached_property
    def projects(self) -> dict[str, Project]:
        """By name. They are named from all usage, so that a range or a filter never renames one."""
        from tokenbook.reports.engine.project_names import identify

        return identify((path, repository) for path, repository in self._books.names("project", "repository"))

    @cached_property
    def project(self) -> Mapping[Values, str]:
        return {place: name for name, project in self.projects.items() for place in project.places}

    def table(self, dimension: str) -> Mapping[Values, str]:
        names: Mapping[Values, str] = getattr(self, dimension)
        return names

    def name(self, dimension: str, stored: Callable[[str], str]) -> str:
        """Of one record, given what is stored of it by dimension."""
        parts = DIMENSIONS[dimension].named_from
        return self.table(dimension)[tuple(map(stored, parts))] if parts else stored(dimension)

    def choices(self, dimension: str) -> dict[str, list[Values]]:
        """Each name that a filter can choose, with what is stored for it."""
        if DIMENSIONS[dimension].named_from:
            pairs = [(name, values) for values, name in self.table(dimension).items()]
        else:
            pairs = [(values[0], values) for values in self._books.names(dimension)]
        if dimension == "machine" and (ledger := self._books.ledger):  # Which stores its own as "".
            this = ledger.machine_name()
            pairs = [(this, ("",)), *(pair for pair in pairs if pair[0])]
        choices: dict[str, list[Values]] = {}
        for name, values in pairs:
            choices.setdefault(name, []).append(values)
        return choices

    def find(self, dimension: str, typed: str, choices: Mapping[str, object]) -> list[str]:
        if dimension == "project":
            return matching_projects(typed, self.projects)
        return matching(dimension, typed, choices)
