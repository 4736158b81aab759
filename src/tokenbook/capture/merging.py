"""Adds the calls of another capture database, and takes them out again."""

from collections.abc import Collection, Iterator

from msgspec import DecodeError, json

from tokenbook.capture.errors import DatabaseError
from tokenbook.capture.reading import Snapshot
from tokenbook.capture.rows import Call, Ending
from tokenbook.capture.stores.database import CALL_COLUMNS, Database, marks
from tokenbook.capture.storing import store
from tokenbook.capture.sums import QUARTER_US, stored_sums
from tokenbook.usage.query import DAY_QUARTERS

_BATCH = 500
_DAY_US = DAY_QUARTERS * QUARTER_US


def states(database: Database) -> dict[str, str]:
    """By the call's id."""
    with database.snapshot() as execute:
        return dict(execute("SELECT CAST(id AS text), state FROM tokenbook_calls", ())) if execute else {}


def batches(file: Database) -> Iterator[list[Ending]]:
    """All calls of a SQLite file."""
    with file.snapshot() as execute:
        select = (
            f"SELECT {', '.join(CALL_COLUMNS[:8])}, state, finished_us, status, job, metrics, carried,"
            f" {'labels' if file.version > 1 else 'NULL'} FROM tokenbook_calls WHERE id > ?"
            f" ORDER BY id LIMIT {_BATCH}"
        )
        last = ""
        while execute and (rows := execute(select, (last,))):
            batch = []
            for *call, state, finished, status, job, metrics, carried, labels in rows:
                try:
                    metrics, carried, labels = (
                        text and json.decode(text) for text in (metrics, carried, labels)
                    )
                except (DecodeError, TypeError):
                    raise DatabaseError(f"{file.name}: a captured call is damaged") from None
                batch.append(
                    Ending(
                        Call._make((*call, labels, None, ())), state, finished, status, metrics, job, carried
                    )
                )
            yield batch
            last = rows[-1][0]


def add_calls(file: Database, database: Database) -> None:
    """Safe to repeat. A call that is pending in `database` gets its ending, and a finished one stays."""
    held = states(database)
    for batch in batches(file):
        new = [ending.call for ending in batch if ending.call.id not in held]
        ended = [e for e in batch if e.call.id not in held or held[e.call.id] == "pending" != e.state]
        if ended:
            store(database, new, ended)


def remove_calls(database: Database, ids: Collection[str]) -> None:
    with database.transaction() as execute:
        days, ids = set(), list(ids)
        for start in range(0, len(ids), _BATCH):
            some = ids[start : start + _BATCH]
            rows = execute(
                f"DELETE FROM tokenbook_calls WHERE id IN ({marks(some)}) RETURNING started_us", some
            )
            days |= {started // _DAY_US for (started,) in rows}
        for day in days:
            quarters = day * DAY_QUARTERS, (day + 1) * DAY_QUARTERS
            execute("DELETE FROM tokenbook_call_sums WHERE quarter >= ? AND quarter < ?", quarters)
            parts = Snapshot(execute).parts(day * _DAY_US, (day + 1) * _DAY_US)
            for row in stored_sums([part for _, part in parts]):
                execute(f"INSERT INTO tokenbook_call_sums VALUES ({marks(row)})", row)
        execute("DELETE FROM tokenbook_call_packs", ())  # Recorders pack the remaining calls again.
        execute("UPDATE tokenbook_calls SET packed = NULL WHERE packed", ())
        # And count them again.
        execute("UPDATE tokenbook_meters SET round = round + 1, prices = NULL WHERE start_us < end_us", ())
