"""The `[teams]` table of config.toml. A person is in one team at most, so that teams add up to the total."""

from tokenbook.settings import Settings
from tokenbook.usage.errors import TokenbookError
from tokenbook.usage.names import check_table_names, is_name


def configured_teams(settings: Settings) -> dict[str, list[str]]:
    """Each team's people. Case does not matter in their names, as in `--person`."""
    table, file = settings.values["teams"], settings.file
    if table is None:
        return {}
    if not isinstance(table, dict):
        raise TokenbookError(f'teams in {file} must be a table: [teams], then web = ["ana", "bo"].')
    check_table_names(table, "team", file)
    teams: dict[str, list[str]] = {}
    team_of: dict[str, str] = {}
    for team, given in table.items():
        people = [given] if isinstance(given, str) else given
        if not isinstance(people, list) or not all(isinstance(p, str) and is_name(p.strip()) for p in people):
            raise TokenbookError(
                f"teams.{team} in {file} must list the names that people push as. "
                f'Under [teams], write: "{team}" = ["ana", "bo"]'
            )
        teams[team] = [person.strip() for person in people]
        for person in teams[team]:
            if (other := team_of.setdefault(person.lower(), team)) != team:
                raise TokenbookError(
                    f"{file} puts {person} in both {other} and {team}, which would count their usage twice. "
                    "Keep one, or give those who work for both a team of their own."
                )
    return teams
