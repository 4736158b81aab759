"""Reports from a team's database. It does the grouping; pricing stays with the reports."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from tokenbook.capture.errors import DatabaseError
from tokenbook.ledger.query.senders import described
from tokenbook.pricing import Prices
from tokenbook.team.databases import sql
from tokenbook.team.databases.database import TeamDatabase, Values
from tokenbook.usage.errors import TokenbookError
from tokenbook.usage.fields import NAMES, TEAM, held_by
from tokenbook.usage.query import DAY_MS, QUARTER_MS, Query, Size, Slice, UsageStore, local_day_sql
from tokenbook.usage.times import LATEST_MS

_PRICED_BY = (*sql.RATE, "logged")
_LACKS_NAMED = 10


class TeamStore(UsageStore):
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
        fits = _are_in_totals([*query.by, *query.where]) and not any(edge % grain for edge in edges)
        banded = self._slices("tokenbook_totals" if fits else "tokenbook_sums", query)

        # The sums are split by the thresholds that were known at set-up. For any other, ask the requests.
        schedule = self._prices.schedule
        straddling = {
            usage.model
            for band, usage in banded
            for above in schedule(usage.model, usage.provider).thresholds
            if band < above < usage.prompt and usage.events > 1
        }
        if straddling:
            banded = [(band, usage) for band, usage in banded if usage.model not in straddling]
            banded += self._slices(None, query._replace(where={**query.where, "model": straddling}))
        return [usage for _, usage in banded]

    def names(self, *dimensions: str) -> list[tuple[str, ...]]:
        table = "tokenbook_totals" if _are_in_totals(dimensions) else "tokenbook_sums"
        columns = (f"{_column(name)} AS by_{at}" for at, name in enumerate(dimensions))
        return list(self._rows(f"SELECT DISTINCT {', '.join(columns)} FROM {table}"))

    def sizes(self, sources: Collection[str], start: int, end: int) -> list[Size]:
        select = f"""
            SELECT source, session, at, single, {sql.PROMPT}, output FROM tokenbook_events
            WHERE {self._database.is_among.format("source")} AND at >= {start:d} AND at < {end:d}
        """
        return list(map(Size._make, self._rows(select, [list(sources)])))

    def last_seen(self) -> dict[tuple[str, str], int]:
        """By person and machine, the time of its last push, even one with nothing new."""
        select = "SELECT person, machine, max(seen) FROM tokenbook_machines GROUP BY person, machine"
        return {(person, machine): seen for person, machine, seen in self._rows(select)}

    def incomplete(self, where: Mapping[str, Collection[str]]) -> list[str]:
        """What each machine's last push lacked. `where` can leave out people and machines."""
        sentences = sorted(
            sentence
            for person, machine, lacks in self._last_lacks
            if person in where.get("person", [person]) and machine in where.get("machine", [machine])
            for sentence in described(f"{person} on {machine}", lacks)
        )
        more = len(sentences) - _LACKS_NAMED
        return sentences[:_LACKS_NAMED] + [f"and {more:,} more from other machines"] * (more > 0)

    @cached_property
    def _last_lacks(self) -> list[tuple[str, str, str]]:
        """A new name or a new ledger speaks for the earlier one."""
        rows = self._rows(
            "SELECT person, machine, ledger, max(lacks) FROM tokenbook_machines WHERE lacks <> ''"
            " GROUP BY person, machine, ledger ORDER BY max(seen) DESC"
        )
        names, ledgers, last = set(), set(), []
        for person, machine, ledger, lacks in rows:
            if (person, machine) not in names and (person, ledger) not in ledgers:
                last.append((person, machine, lacks.lstrip("0123456789")))
            names.add((person, machine))
            ledgers.add((person, ledger))
        return last

    @cached_property
    def _price_classes(self) -> tuple[str, str]:
        """SQL for the band and the first quarter hour of a sum's prices, among the models in use.

        Joining the other bands leaves far fewer slices, and parting them by date saves asking again.
        """
        schedules = [self._prices.schedule(*pair) for pair in self.names("model", "provider")]
        bands = {above for schedule in schedules for above in schedule.thresholds}
        starts = {start // QUARTER_MS for schedule in schedules for start in schedule.starts}
        return _rounded_down("band", bands), _rounded_down("quarter", starts)

    def _slices(self, table: str | None, query: Query) -> list[tuple[int, Slice]]:
        """Each with its band. Without a table, from the requests."""
        database = self._database
        conditions = ["true", *(database.is_among.format(_column(name)) for name in query.where)]
        if query.start is not None:
            conditions.append(f"quarter >= {query.start // QUARTER_MS}")
        if query.end is not None:
            conditions.append(f"quarter < {query.end // QUARTER_MS}")
        if table and database.has_days:
            first, last = query.start or 0, query.end or LATEST_MS
            conditions.append(f"day BETWEEN {first // DAY_MS} AND {last // DAY_MS}")
        source = table or f"({sql.as_sums('SELECT * FROM tokenbook_events', self._prices.bands)}) AS ones"

        values = [
            *self._price_classes,
            "searched",
            *(self._day(query) if name == "day" else _column(name) for name in query.by),
        ]
        groups = {f"by_{at}": value for at, value in enumerate(values)}
        columns = [*(f"{value} AS {name}" for name, value in groups.items()), *_PRICED_BY, *sql.MEASURES]
        chosen = f"(SELECT {', '.join(columns)} FROM {source} WHERE {' AND '.join(conditions)}) AS chosen"
        rows = self._rows(
            sql.folded(chosen, (*_PRICED_BY, *groups), database.wide_cost),
            [list(kept) for kept in query.where.values()],
        )
        at, end = len(_PRICED_BY), len(_PRICED_BY) + len(groups)
        return [(row[at], Slice._make((row[at + 3 : end], *row[:at], *map(int, row[end:])))) for row in rows]

    def _day(self, query: Query) -> str:
        day = f"({self._database.whole.format(local_day_sql(query.offsets))})"
        if query.period == "week":  # Day 0 was a Thursday.
            return f"{day} - mod({day} + {10 - query.week_start:d}, 7)"
        return self._database.month_start.format(day) if query.period == "month" else day

    def _rows(self, select: str, values: Sequence[object] = ()) -> Sequence[Values]:
        try:
            return self._database.rows(select, values)
        except DatabaseError as error:  # Which a report would take for a failure of the captured calls.
            raise TokenbookError(str(error)) from None


def _rounded_down(column: str, steps: set[int]) -> str:
    cases = (f"WHEN {column} >= {step:d} THEN {step:d}" for step in sorted({0, *steps}, reverse=True))
    return f"CASE {' '.join(cases)} ELSE -1 END"


def _are_in_totals(names: Sequence[str]) -> bool:
    return all(name == "day" or name in sql.TOTAL_KEYS for name in names)


def _column(name: str) -> str:
    if name not in (*NAMES, *held_by(TEAM), "quarter"):
        raise ValueError(f"usage cannot be grouped or filtered by {name!r}")
    return "project" if name == "directory" else name  # Folders within a project do not travel.
