"""Reports from a team's database. It does the grouping; pricing stays with the reports."""

from collections.abc import Sequence

from tokenbook.pricing import Prices
from tokenbook.team import sql
from tokenbook.team.database import TeamDatabase
from tokenbook.usage.query import DAY_MS, NAMES, QUARTER_MS, Query, Slice, local_day_sql

_PRICED_BY = (*sql.RATE, "logged", "band")


class TeamStore:
    """A UsageStore that also knows the name `person`."""

    def __init__(self, database: TeamDatabase, prices: Prices) -> None:
        database.start_reading()
        self._database = database
        self._prices = prices

    def usage(self, query: Query) -> list[Slice]:
        grain = self._database.quarters_per_total * QUARTER_MS
        edges = [query.start or 0, query.end or 0]
        if "day" in query.by:
            edges += [query.offsets[0][1], *(edge for change in query.offsets[1:] for edge in change)]
        if "quarter" in query.by:
            edges.append(QUARTER_MS)
        fits_totals = _are_in_totals([*query.by, *query.where]) and not any(edge % grain for edge in edges)
        banded = self._slices("tokenbook_totals" if fits_totals else "tokenbook_sums", query)

        # The sums are split by the thresholds that were known at set-up. For any other, ask the events.
        straddling = {
            usage.model
            for band, usage in banded
            if usage.events > 1
            and any(band < above < usage.prompt for above in self._thresholds(usage.model, usage.provider))
        }
        if straddling:
            banded = [(band, usage) for band, usage in banded if usage.model not in straddling]
            banded += self._slices(None, query._replace(where={**query.where, "model": straddling}))
        return [usage for _, usage in banded]

    def names(self, *dimensions: str) -> list[tuple[str, ...]]:
        table = "tokenbook_totals" if _are_in_totals(dimensions) else "tokenbook_sums"
        columns = (f"{_column(name)} AS by_{at}" for at, name in enumerate(dimensions))
        return list(self._database.rows(f"SELECT DISTINCT {', '.join(columns)} FROM {table}"))

    def last_seen(self) -> dict[tuple[str, str], int]:
        """By person and machine, the time of its last push, even one with nothing new."""
        rows = self._database.rows(
            "SELECT person, machine, max(seen) FROM tokenbook_machines GROUP BY person, machine"
        )
        return {(person, machine): seen for person, machine, seen in rows}

    def _thresholds(self, model: str, provider: str) -> Sequence[int]:
        return self._prices.schedule(model, provider).thresholds

    def _slices(self, table: str | None, query: Query) -> list[tuple[int, Slice]]:
        """Each with its band. Without a table, from the events."""
        database = self._database
        conditions = ["true", *(database.is_among.format(_column(name)) for name in query.where)]
        if query.start is not None:
            conditions.append(f"quarter >= {query.start // QUARTER_MS}")
        if query.end is not None:
            conditions.append(f"quarter < {query.end // QUARTER_MS}")
        if table and database.has_days:
            first, last = query.start or 0, query.end or sql.LAST_MS
            conditions.append(f"day BETWEEN {first // DAY_MS} AND {last // DAY_MS}")
        source = table or f"({sql.as_sums('SELECT * FROM tokenbook_events', self._prices.bands)}) AS ones"

        day = database.whole.format(local_day_sql(query.offsets))
        groups = {f"by_{at}": day if name == "day" else _column(name) for at, name in enumerate(query.by)}
        columns = [*(f"{value} AS {name}" for name, value in groups.items()), *_PRICED_BY, *sql.MEASURES]
        chosen = f"(SELECT {', '.join(columns)} FROM {source} WHERE {' AND '.join(conditions)}) AS chosen"
        rows = database.rows(
            sql.folded(chosen, (*_PRICED_BY, *groups), database.wide_cost),
            [list(kept) for kept in query.where.values()],
        )
        end = len(_PRICED_BY) + len(groups)
        return [(row[4], Slice._make((row[5:end], *row[:4], *map(int, row[end:])))) for row in rows]


def _are_in_totals(names: Sequence[str]) -> bool:
    return all(name == "day" or name in sql.TOTAL_KEYS for name in names)


def _column(name: str) -> str:
    if name not in (*NAMES, "person", "quarter"):
        raise ValueError(f"usage cannot be grouped or filtered by {name!r}")
    return "project" if name == "directory" else name  # Folders within a project do not travel.
