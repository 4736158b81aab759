"""Reads a capture database. The database does the grouping, over the sums wherever they serve."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from tokenbook.capture.rows import AGENT_OPERATION, AGENT_SESSION, Call, Entry, State
from tokenbook.capture.stores.database import Database, Execute, marks
from tokenbook.capture.sums import ADDED, KEYS, QUARTER_US, TEXTS, Sum, merged, parts_of
from tokenbook.usage.query import DAY_QUARTERS

EARLIEST_US = 0
LATEST_US = 253_370_764_800_000_000  # 9999-01-01
_FIRST_COLUMNS = 14
_PAGE = 20_000
_IDS = "CAST(id AS text), CAST(context_id AS text), CAST(parent_id AS text)"
_CALL = f"{_IDS}, kind, provider, model, operation, started_us"
_TOTALS = ", ".join(["min(first_us)", "max(last_us)", "max(prompt)", *(f"sum({name})" for name in ADDED)])


def in_microseconds(start: int | None, end: int | None) -> tuple[int, int]:
    """The bounds of a `Query`, as a Snapshot takes them."""
    return EARLIEST_US if start is None else start * 1000, LATEST_US if end is None else end * 1000


def decoded(stored: Any) -> Any:
    if isinstance(stored, str):  # psycopg decodes JSON itself.
        from msgspec.json import decode

        stored = decode(stored)
    return stored


def _call(row: Sequence[Any]) -> tuple[Call, State, list[Entry]]:
    """From _CALL, then the labels, the hold, the state and some counters."""
    *fields, labels, hold, state, counters = row
    return Call._make((*fields, decoded(labels), hold, ())), state, decoded(counters) or []


def job_key(id: str) -> str:
    """Google's ids are paths, of which a poll's URL need hold only the end."""
    from hashlib import sha256

    return sha256(id.rpartition("/")[2].encode(errors="replace")).hexdigest()[:32]


def find_job(database: Database, job: str) -> tuple[Call, str, list[Entry]] | None:
    """The latest call of a job or session, with its state and what it carries."""
    with database.snapshot() as execute:
        sql = f"SELECT {_CALL}, labels, hold, state, carried FROM tokenbook_calls WHERE job = ?"
        # The + 0 keeps the planner from walking the whole time index in search of the job.
        rows = execute(f"{sql} ORDER BY started_us + 0 DESC LIMIT 1", (job,)) if execute else []
    return next(map(_call, rows), None)


def still_pending(database: Database, ids: list[str]) -> set[str]:
    sql = "SELECT CAST(id AS text) FROM tokenbook_calls WHERE state = 'pending' AND id IN ({})"
    batches = [ids[start : start + _PAGE] for start in range(0, len(ids), _PAGE)]
    with database.snapshot() as execute:
        found = (execute(sql.format(marks(some)), some) for some in batches if execute)
        return {id for rows in found for (id,) in rows}


def labelled_calls(
    execute: Execute, condition: str, values: Sequence[object] = ()
) -> list[tuple[Call, State, list[Entry]]]:
    """From version 2 on."""
    sql = f"SELECT {_CALL}, labels, hold, state, metrics FROM tokenbook_calls WHERE labels IS NOT NULL"
    return list(map(_call, execute(f"{sql} AND {condition}", values)))


def unmetered_calls(execute: Execute, meter: str) -> list[tuple[Call, State, list[Entry], int, str]]:
    """Each with what stays of its hold, and the ids of the meters that the hold went into."""
    sql = f"""
        SELECT {_CALL}, labels, hold, state, metrics, coalesce(kept, 0), coalesce(meters, '')
        FROM tokenbook_unmetered JOIN tokenbook_calls ON id = call WHERE meter = ?
    """
    return [(*_call(row[:-2]), row[-2], row[-1]) for row in execute(sql, (meter,))]


class AgentCall(NamedTuple):
    """One model's part in a call that a coding agent sent through the proxy."""

    id: str
    agent: str
    session: str  # Empty if its request named none.
    usage: Sum


class Snapshot:
    """Times are Unix microseconds; `start` is inclusive and `end` exclusive."""

    def __init__(self, execute: Execute) -> None:
        self.execute = execute

    def has_labels(self) -> bool:
        """Whether there are calls, in tables of version 2 or later."""
        return any(
            len(row) > _FIRST_COLUMNS for row in self.execute("SELECT * FROM tokenbook_calls LIMIT 1", ())
        )

    def coverage_began(self) -> int | None:
        return next((began for (began,) in self.execute("SELECT began_us FROM tokenbook_coverage", ())), None)

    def labels(self, kind: str | None = None) -> list[tuple[str, str]]:
        """Each provider and model, at any time."""
        sql = """
            SELECT provider, model FROM tokenbook_call_sums WHERE quarters = ? AND kind LIKE ? GROUP BY 1, 2
            UNION SELECT coalesce(provider, ''), coalesce(model, '') FROM tokenbook_calls
            WHERE finished_us IS NULL AND kind LIKE ?
        """
        return self.execute(sql, (DAY_QUARTERS, kind or "%", kind or "%"))

    def days(self) -> range:
        """The UTC days, since 1970, from the first finished call's to the last's."""
        one = f"(SELECT {{}}(quarter) FROM tokenbook_call_sums WHERE quarters = {DAY_QUARTERS})"
        ((first, last),) = self.execute(f"SELECT {one.format('min')}, {one.format('max')}", ())
        return range(0) if first is None else range(first // DAY_QUARTERS, last // DAY_QUARTERS + 1)

    def sums(
        self,
        start: int,
        end: int,
        by: Sequence[str],
        periods: Sequence[str] = (),
        models: Collection[str] = (),
        *,
        splits_days: bool = False,
    ) -> list[Sum]:
        """Finished calls in whole quarter hours, grouped by some of KEYS; the other keys are blank.

        `periods` are further things to group by, as SQL over `quarter`, and `splits_days` says whether
        any of them changes within a UTC day. No `models` means all.
        """
        first, last = start // QUARTER_US, end // QUARTER_US
        dawn, dusk = first + -first % DAY_QUARTERS, last - last % DAY_QUARTERS
        ranges = [(1, first, dawn), (DAY_QUARTERS, dawn, dusk), (1, dusk, last)]
        if splits_days or dawn >= dusk:
            ranges = [(1, first, last)]
        ranges = [each for each in ranges if each[1] < each[2]]
        if not ranges:
            return []
        one = "SELECT * FROM tokenbook_call_sums WHERE quarters = ? AND quarter >= ? AND quarter < ?"
        one += f" AND model IN ({marks(models)})" if models else ""
        keys = (name if name in by else "''" if name in TEXTS else "0" for name in KEYS)
        rows = self.execute(
            f"SELECT {', '.join(keys)}, {_TOTALS} FROM ({' UNION ALL '.join([one] * len(ranges))}) AS sums"
            f" GROUP BY {', '.join((*periods, *by))}",
            [value for each in ranges for value in (*each, *models)],
        )
        return [Sum(*row[: len(KEYS)], *map(int, row[len(KEYS) :])) for row in rows]

    def finished(self, start: int, end: int, bands: Sequence[int]) -> list[Sum]:
        """Sums by quarter hour, worked out from the calls themselves, for any bounds and prompt sizes."""
        banded = (
            part._replace(band=max((band for band in bands if band < part.prompt), default=0))
            for _, part in self.parts(start, end)
        )
        return list(map(Sum._make, merged(banded)))

    def parts(self, start: int, end: int) -> Iterator[tuple[str, Sum]]:
        """Each finished call's id with each of its models' usage, in time order, read a page at a time."""
        sql = f"""
            SELECT {_CALL}, NULL, NULL, state, metrics FROM tokenbook_calls
            WHERE started_us >= ? AND started_us < ? AND state <> 'pending' ORDER BY started_us, id
        """
        next_page = """
            SELECT started_us FROM tokenbook_calls WHERE started_us > ? AND started_us < ?
            ORDER BY started_us LIMIT 1 OFFSET ?
        """
        while start < end:
            stop = next((at for (at,) in self.execute(next_page, (start, end, _PAGE))), end)
            for row in self.execute(sql, (start, stop)):
                for part in parts_of(*_call(row)):
                    yield row[0], Sum._make(part)
            start = stop

    def of_agents(self, start: int, end: int) -> list[AgentCall]:
        """Those that have finished, in time order. From version 2 on."""
        sql = f"""
            SELECT {_CALL}, labels, NULL, state, metrics FROM tokenbook_calls WHERE started_us >= ?
            AND started_us < ? AND state <> 'pending' AND operation LIKE ? ORDER BY started_us, id
        """
        found = []
        for call, state, metrics in map(_call, self.execute(sql, (start, end, f"{AGENT_OPERATION}%"))):
            agent = str(call.operation).removeprefix(AGENT_OPERATION)
            session = (call.labels or {}).get(AGENT_SESSION, "")
            found += [
                AgentCall(call.id, agent, session, Sum._make(p)) for p in parts_of(call, state, metrics)
            ]
        return found

    def pending(self, start: int, end: int) -> list[Sum]:
        rows = self.execute(
            """
            SELECT kind, provider, model, operation, min(started_us), count(*) FROM tokenbook_calls
            WHERE started_us >= ? AND started_us < ? AND finished_us IS NULL GROUP BY 1, 2, 3, 4
            """,
            (start, end),
        )
        ones = [
            (Sum._make(parts_of(Call("", "", None, *row[:-1]), "pending", None)[0]), row[-1]) for row in rows
        ]
        return [one._replace(events=number, requests=one.requests * number) for one, number in ones]
