"""From a batch of calls and endings to the rows of one write, and what to do if it is turned down."""

from collections.abc import Sequence
from time import monotonic
from typing import TYPE_CHECKING, Any

import msgspec

from tokenbook.capture.errors import BudgetExceeded, DatabaseError
from tokenbook.capture.reading import still_pending
from tokenbook.capture.rows import Call, Ending
from tokenbook.capture.stores.database import Database
from tokenbook.capture.sums import parts_of, stored_sums

if TYPE_CHECKING:
    from tokenbook.capture.caps.caps import Caps

_PATIENCE_SECONDS = 5  # With meters that others keep changing.
_encode = msgspec.json.Encoder().encode


def _json(value: object) -> str | None:
    return _encode(value).decode() if value else None


def _meters(call: Call) -> str | None:
    return " ".join([share.meter for share in call.shares]) if call.shares else None


def _write(
    database: Database, calls: Sequence[Call], endings: Sequence[Ending], caps: "Caps | None"
) -> list[str] | None:
    charges: dict[tuple[str, str], list[Any]] = {}
    reserved, ended, parts = [], [], []
    for call in calls:
        reserved.append((*call[:8], _json(call.labels), call.hold, _meters(call)))
        for meter, value, limit, _ in call.shares:
            charges.setdefault((meter, value), [meter, value, 0, limit])[2] += call.hold
    for ending in endings:
        call, state, finished, status, metrics, job, carried = ending
        kept, settled = 0, None
        if state != "pending":
            own = parts_of(call, state, metrics)
            parts += own
            if call.hold is not None and caps:
                (cost, kept), settled = caps.settle(ending), _meters(call)
                for meter, value, _, _ in call.shares:
                    charges.setdefault((meter, value), [meter, value, 0, None])[2] += cost + kept - call.hold
            elif call.hold and state != "failed" and (state != "succeeded" or not metrics):
                kept = call.hold  # Of a job that another recorder began.
        ended.append(
            (
                call.id,
                call.kind,
                state,
                finished,
                status,
                _json(metrics),
                job,
                _json(carried),
                kept or None,
                settled,
            )
        )
    # In key order, so that two writers cannot deadlock.
    in_order = [tuple(charge) for charge in sorted(charges.values())] if charges else ()
    return database.write(reserved, ended, stored_sums(parts) if parts else (), in_order)


def store(
    database: Database, calls: list[Call], endings: list[Ending], caps: "Caps | None" = None
) -> dict[str, BudgetExceeded | None]:
    """Returns the ids of the calls that got no row and must not be made, each with any cap's refusal.

    It is one transaction, unless a call does not fit or an ending's row is not pending. That one is dropped.
    """
    if (not caps or caps.are_counted(calls)) and (
        absent := _write(database, calls, endings, caps)
    ) is not None:
        return dict.fromkeys(absent)
    while endings and _write(database, (), endings, caps) is None:
        pending = still_pending(database, [ending.call.id for ending in endings])
        if len(pending) == len(endings):
            raise DatabaseError(f"{database.name}: pending rows could not be changed")
        endings = [ending for ending in endings if ending.call.id in pending]
    # A write can be committed just as its connection breaks.
    written = still_pending(database, [call.id for call in calls]) if calls else ()
    calls = [call for call in calls if call.id not in written]
    refused: dict[str, BudgetExceeded | None] = {}
    deadline = None
    while calls:
        refused |= caps.refusals(database, calls) if caps else {}
        calls = [call for call in calls if call.id not in refused]
        if calls and (absent := _write(database, calls, (), caps)) is not None:
            return refused | dict.fromkeys(absent)
        deadline = deadline or monotonic() + _PATIENCE_SECONDS
        if monotonic() > deadline:
            raise DatabaseError(f"{database.name}: a budget's total kept changing")
    return refused
