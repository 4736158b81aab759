"""What reports call the stored values, and which of them a typed name stands for."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from tokenbook.reports.engine.books import Books
from tokenbook.reports.engine.selection import matching, no_match
from tokenbook.usage.errors import TokenbookError
from tokenbook.usage.fields import DIMENSIONS

if TYPE_CHECKING:
    from tokenbook.reports.engine.clients import Client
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

    @cached_property
    def clients(self) -> dict[str, Client]:
        from tokenbook.reports.engine.clients import configured_clients

        return configured_clients(self._books.settings)

    @cached_property
    def client(self) -> Mapping[Values, str]:
        from tokenbook.reports.engine.project_choice import covered

        owners: dict[str, str] = {}
        for name, client in self.clients.items():
            for label in (label for pattern in client.projects for label in covered(pattern, self.projects)):
                if (other := owners.setdefault(label, name)) != name:
                    raise TokenbookError(
                        f"The clients {other} and {name} both claim {self.projects[label].identity}. "
                        f"Narrow the projects of one of them in {self._books.settings.file}."
                    )
        return {place: owners.get(label, "") for place, label in self.project.items()}

    @cached_property
    def teams(self) -> dict[str, list[str]]:
        from tokenbook.reports.engine.teams import configured_teams

        return configured_teams(self._books.settings)

    @cached_property
    def team(self) -> Mapping[Values, str]:
        team_of = {person.lower(): team for team, people in self.teams.items() for person in people}
        return {person: team_of.get(person[0].lower(), "") for person in self._books.names("person")}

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
        configured = self.clients if dimension == "client" else self.teams if dimension == "team" else ()
        choices: dict[str, list[Values]] = {name: [] for name in configured}
        for name, values in pairs:
            choices.setdefault(name, []).append(values)
        return choices

    def find(self, dimension: str, typed: str, choices: Mapping[str, object]) -> list[str]:
        if dimension == "project":
            from tokenbook.reports.engine.project_choice import chosen

            return chosen(typed, self.projects)
        if dimension == "pr" and (number := typed.removeprefix("#")).isdecimal():
            return [name for name in choices if name.endswith(f"#{number}")]
        is_nobody = dimension in ("client", "team") and typed == DIMENSIONS[dimension].unnamed
        return matching(dimension, "" if is_nobody else typed, choices)

    def remark(self, dimension: str, typed: str, found: list[str], choices: Mapping[str, object]) -> str:
        """What to say of a typed name that stands for nothing, or for more than it may seem to."""
        if not found:
            if dimension == "client" and not self.clients:
                return f"There are no clients yet. Add [clients.{typed}] to {self._books.settings.file}."
            if dimension == "team" and not self.teams:
                return f"There are no teams yet. Add [teams] to {self._books.settings.file}."
            return no_match(dimension, typed, choices)
        if dimension == "team":
            pushed = {person.lower() for (person,) in self.team}
            absent = [p for team in found for p in self.teams.get(team, ()) if p.lower() not in pushed]
            return f"In the team {found[0]}, no usage was pushed as {', '.join(absent)}." if absent else ""
        if dimension != "project":
            return ""
        from tokenbook.reports.engine.project_choice import ambiguity

        return ambiguity(typed, [self.projects[label] for label in found])
