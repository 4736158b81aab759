"""A meter keeps what is spent and held under one budget in one period, so that a reservation reads one row.

A recorder with the budget moves the total in the transaction that writes its call. When any other recorder
ends a call that the meter covers, a trigger lists it as unmetered, and no call is reserved until it is added.
So in every snapshot, the total and the unmetered calls together are all that was spent and is held.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from hashlib import sha256
from json import dumps
from typing import NamedTuple, Protocol

from tokenbook.capture.reading import decoded, unmetered_calls
from tokenbook.capture.rows import Call, Entry, Share, State
from tokenbook.capture.stores.database import Database, Execute, marks

UNIT = 1000  # Picodollars. In nanodollars, 64 bits reach nine billion dollars.
_MOST_UNMETERED = 5000  # Past this, counting the whole period again is quicker.
_TICK_OFF = "UPDATE tokenbook_unmetered SET meter = NULL, call = NULL WHERE meter = ?"


def in_units(picodollars: int) -> int:
    return -(-picodollars // UNIT)


class Meter(NamedTuple):
    """Neither the budget's name nor its amount is a part of it, so those can change at no cost.

    That of a run has an empty period, so that no other recorder's call is ever added to it.
    """

    id: str
    start_us: int
    end_us: int
    labels: Mapping[str, str]
    each: str

    @classmethod
    def of(cls, start_us: int, end_us: int, labels: Mapping[str, str], each: str) -> "Meter":
        id = sha256(dumps([start_us, end_us, labels, each], sort_keys=True).encode()).hexdigest()[:16]
        return cls(id, start_us, end_us, labels, each)

    def value(self, labels: Mapping[str, str]) -> str | None:
        """Which of its totals a call with these labels adds to. None if it is not covered."""
        if not self.labels.items() <= labels.items():
            return None
        return labels.get(self.each) if self.each else ""


class Costs(Protocol):
    """Prices and periods, which lie above capture. Amounts are picodollars."""

    version: str  # Changes with the prices.

    def period(self, per: str, at_us: int) -> tuple[int, int]: ...

    def of_call(self, call: Call, state: State, metrics: list[Entry] | None) -> tuple[int, bool]:
        """Its cost, and whether that is all that it can have cost."""

    def spent(self, execute: Execute, meter: Meter) -> Mapping[str, int]: ...


def held(execute: Execute, meter: Meter, counts: Callable[[str], bool] = bool) -> Counter[str]:
    """In units, by value. `counts` is asked about a pending call, with the ids of its meters."""
    between = "started_us >= ? AND started_us < ?"
    rows = execute(
        f"""SELECT labels, hold, meters FROM tokenbook_calls
        WHERE finished_us IS NULL AND hold IS NOT NULL AND {between}
        UNION ALL SELECT labels, kept, NULL FROM tokenbook_calls WHERE kept IS NOT NULL AND {between}""",
        (meter.start_us, meter.end_us) * 2,
    )
    holds: Counter[str] = Counter()
    for labels, amount, meters in rows:
        if (value := meter.value(decoded(labels) or {})) is not None and (meters is None or counts(meters)):
            holds[value] += amount
    return holds


def totals(execute: Execute, meter: str, values: list[str] | None = None) -> dict[str, int]:
    sql = "SELECT value, used FROM tokenbook_meter_totals WHERE meter = ?"
    return dict(execute(f"{sql} AND value IN ({marks(values)})" if values else sql, (meter, *(values or ()))))


def note_refusal(database: Database, share: Share, at_us: int) -> None:
    with database.transaction() as execute:
        sql = "INSERT INTO tokenbook_refusals VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
        execute(sql, (share.meter, share.limit, share.value, at_us))


def first_refusals(execute: Execute, meter: str, limit: int) -> dict[str, int]:
    """By value, when a call first found no room under this limit."""
    sql = "SELECT value, first_us FROM tokenbook_refusals WHERE meter = ? AND cap = ?"
    return dict(execute(sql, (meter, limit)))


def _unmetered(execute: Execute, meter: Meter, costs: Costs) -> Iterator[tuple[str, str, int]]:
    """Each call's id and value, and what it adds to the total."""
    for call, state, metrics, kept, meters in unmetered_calls(execute, meter.id):
        freed = (call.hold or 0) if meter.id in meters else 0
        added = in_units(costs.of_call(call, state, metrics)[0]) + kept - freed
        value = meter.value(call.labels or {})
        yield (call.id, "", 0) if value is None else (call.id, value, added)


def _add(execute: Execute, meter: Meter, amounts: Mapping[str, int]) -> None:
    """In the order in which a write takes the same rows, so that the two cannot deadlock."""
    rows = [(meter.id, value, amount) for value, amount in sorted(amounts.items()) if amount]
    for start in range(0, len(rows), 1000):
        some = rows[start : start + 1000]
        execute(
            f"""INSERT INTO tokenbook_meter_totals AS was VALUES {", ".join(["(?, ?, ?)"] * len(some))}
            ON CONFLICT (meter, value) DO UPDATE SET used = was.used + excluded.used""",
            [field for row in some for field in row],
        )


def bring_up_to_date(database: Database, meter: Meter, costs: Costs, *, reprice: bool) -> None:
    """`reprice` counts again what was counted at other prices."""
    waiting = "SELECT count(*) FROM (SELECT 1 FROM tokenbook_unmetered WHERE meter = ? LIMIT ?) AS few"
    with database.snapshot() as execute:
        assert execute
        found = execute("SELECT prices FROM tokenbook_meters WHERE id = ?", (meter.id,))
        ((unmetered,),) = execute(waiting, (meter.id, _MOST_UNMETERED))
    prices = found[0][0] if found else None
    if prices is None or (reprice and prices != costs.version) or unmetered == _MOST_UNMETERED:
        _open(database, meter)
        _count(database, meter, costs)
    elif unmetered:
        _catch_up(database, meter, costs)


def _open(database: Database, meter: Meter) -> None:
    """From here on the trigger knows of it. Until it has been counted, its `prices` are NULL."""
    wanted = dumps({**({meter.each: None} if meter.each else {}), **meter.labels})
    with database.transaction(alone=True) as execute:
        if execute("SELECT 1 FROM tokenbook_meters WHERE id = ? AND prices IS NULL", (meter.id,)):
            return
        execute(
            """INSERT INTO tokenbook_meters AS was VALUES (?, ?, ?, ?, 0, NULL)
            ON CONFLICT (id) DO UPDATE SET round = was.round + 1, prices = NULL""",
            (meter.id, meter.start_us, meter.end_us, wanted),
        )
        execute(_TICK_OFF, (meter.id,))
        # What is held under the budget as it was before a change is held under this one too.
        execute(
            """UPDATE tokenbook_calls SET meters = meters || ?
            WHERE finished_us IS NULL AND started_us >= ? AND started_us < ? AND meters NOT LIKE ?""",
            (f" {meter.id}", meter.start_us, meter.end_us, f"%{meter.id}%"),
        )


def _count(database: Database, meter: Meter, costs: Costs) -> None:
    """Reads in a snapshot, which holds up nobody. What the totals lack in it, they also lack afterwards."""
    with database.snapshot() as execute:
        assert execute
        found = execute("SELECT round FROM tokenbook_meters WHERE id = ? AND prices IS NULL", (meter.id,))
        if not found:
            return
        lacking = held(execute, meter, lambda meters: meter.id in meters)
        lacking.update({value: in_units(cost) for value, cost in costs.spent(execute, meter).items()})
        lacking.subtract(totals(execute, meter.id))
        for _, value, added in _unmetered(execute, meter, costs):
            lacking[value] -= added
    with database.transaction() as execute:
        still = "id = ? AND round = ? AND prices IS NULL"
        if execute(f"SELECT 1 FROM tokenbook_meters WHERE {still}", (meter.id, *found[0])):
            execute("UPDATE tokenbook_meters SET prices = ? WHERE id = ?", (costs.version, meter.id))
            _add(execute, meter, lacking)


def _catch_up(database: Database, meter: Meter, costs: Costs) -> None:
    with database.transaction() as execute:
        calls = list(_unmetered(execute, meter, costs))[:_MOST_UNMETERED]
        amounts: Counter[str] = Counter()
        for _, value, added in calls:
            amounts[value] += added
        if ids := [id for id, _, _ in calls]:
            execute(f"{_TICK_OFF} AND call IN ({marks(ids)})", (meter.id, *ids))
        else:  # Their rows were deleted by hand.
            execute(
                f"{_TICK_OFF} AND NOT EXISTS (SELECT 1 FROM tokenbook_calls WHERE id = call)", (meter.id,)
            )
        _add(execute, meter, amounts)
