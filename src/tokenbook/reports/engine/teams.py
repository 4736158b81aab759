"""The `[teams]` table of config.toml."""

from tokenbook.settings import Settings


def teams_by_person(settings: Settings) -> dict[str, str]:
    return {person: team for team, people in (settings.values["teams"] or {}).items() for person in people}
