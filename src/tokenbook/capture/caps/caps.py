"""One recorder's enforced budgets: which cover a call, what it holds, and whether it fits."""

from collections import Counter
from collections.abc import Mapping, Sequence

from tokenbook.capture.caps.budgets import Allowance
from tokenbook.capture.caps.ceiling import Unbounded, Wanted, ceiling
from tokenbook.capture.caps.conversations import Conversations
from tokenbook.capture.caps.meters import UNIT, Costs, Meter, bring_up_to_date, in_units, note_refusal, totals
from tokenbook.capture.errors import BudgetExceeded
from tokenbook.capture.lineage import SCOPE
from tokenbook.capture.reading import LATEST_US
from tokenbook.capture.rows import Call, Ending, Share, now_us
from tokenbook.capture.stores.database import Database
from tokenbook.pricing import Prices
from tokenbook.usage.money import DOLLAR, to_dollars

_UNREAD = Wanted()
_MOST_HELD = 10**6 * DOLLAR  # So that no sum of holds overflows.


def _dollars(units: int) -> str:
    text = f"${to_dollars(units * UNIT):,.6f}"
    return (text[:-4] + text[-4:].rstrip("0")).removesuffix(".00")


class Caps:
    def __init__(self, budgets: Sequence[Allowance], prices: Prices, costs: Costs) -> None:
        self._budgets, self._prices, self._costs = budgets, prices, costs
        self.conversations = Conversations()
        self._began_us = now_us()
        self._current: tuple[range, list[tuple[Allowance, Meter]]] = range(0), []
        self._meters: dict[str, Meter] = {}
        self._counted: set[str] = set()  # At this recorder's prices.
        self._noted: set[Share] = set()

    def _meters_at(self, at_us: int) -> list[tuple[Allowance, Meter]]:
        times, meters = self._current
        if at_us not in times:
            times, meters = range(LATEST_US), []
            for budget in self._budgets:
                start = end = self._began_us
                if budget.per != "run":
                    start, end = self._costs.period(budget.per, at_us)
                    times = range(max(times.start, start), min(times.stop, end))
                meter = Meter.of(start, end, budget.labels, budget.each)
                meters.append((budget, self._meters.setdefault(meter.id, meter)))
            self._current = times, meters
        return meters

    def hold(self, call: Call, wanted: Wanted = _UNREAD, most: int | None = None) -> Call:
        """The call with its hold, which is `most` picodollars if that is given. Raises BudgetExceeded."""
        labels, given = call.labels or {}, SCOPE.get().labels
        shares: dict[str, Share] = {}
        for budget, meter in self._meters_at(call.started_us):
            if (value := meter.value(labels)) is not None:
                share = Share(meter.id, value, budget.limit // UNIT, budget.name)
                shares[meter.id] = min(share, shares.get(meter.id, share))
            elif len(given) > len(labels):
                _refuse_if_dropped(budget, meter, given, labels)
        if not shares:
            return call
        try:
            most = ceiling(self._prices, call, wanted) if most is None else most
            if most > _MOST_HELD:
                raise Unbounded("it could cost over a million dollars")
        except Unbounded as reason:
            name = next(iter(shares.values())).budget
            advice = " With capture(), give most_usd." if wanted.size is None else ""
            raise BudgetExceeded(
                f"The call was not made. The budget {name} cannot hold it, because {reason}.{advice}", name
            ) from None
        return Call(*call[:-2], in_units(most), tuple(shares.values()))

    def settle(self, ending: Ending) -> tuple[int, int]:
        """For a call with a hold: its cost, and how much of the hold stays."""
        cost, is_all = self._costs.of_call(ending.call, ending.state, ending.metrics)
        cost = in_units(cost)
        return cost, 0 if is_all else max((ending.call.hold or 0) - cost, 0)

    def are_counted(self, calls: Sequence[Call]) -> bool:
        return all(share.meter in self._counted for call in calls for share in call.shares)

    def refusals(self, database: Database, calls: Sequence[Call]) -> dict[str, BudgetExceeded]:
        """Brings the calls' meters up to date, and says by id which calls do not fit, taken in order."""
        values: dict[str, set[str]] = {}
        for share in (share for call in calls for share in call.shares):
            values.setdefault(share.meter, set()).add(share.value)
        for id in values:
            reprice = id not in self._counted
            bring_up_to_date(database, self._meters[id], self._costs, reprice=reprice)
            self._counted.add(id)
        with database.snapshot() as execute:
            assert execute
            used = {id: Counter(totals(execute, id, list(values[id]))) for id in values}
        refused = {}
        for call in calls:
            hold = call.hold or 0
            for share in call.shares:
                meter, value, limit, name = share
                if (taken := used[meter][value]) + hold > limit:
                    whose = f" for {self._meters[meter].each} {value}" if value else ""
                    refused[call.id] = BudgetExceeded(
                        f"The call was not made. It could cost {_dollars(hold)}, and the budget {name} has "
                        f"{_dollars(max(limit - taken, 0))} of {_dollars(limit)} left{whose}.",
                        name,
                    )
                    if hold <= limit and share not in self._noted:  # A larger one says nothing of the total.
                        note_refusal(database, share, call.started_us)
                        self._noted.add(share)
                    break
            else:
                for share in call.shares:
                    used[share.meter][share.value] += hold
        return refused


def _refuse_if_dropped(
    budget: Allowance, meter: Meter, given: Mapping[str, object], kept: Mapping[str, str]
) -> None:
    """A call that lost a label to screening would be covered by nothing, and appear in no count."""
    meant = {
        name: value.strip() if isinstance(value, str) else "?"
        for name, value in given.items()
        if value is not None
    }
    if meter.value({name: text for name, text in meant.items() if text}) is not None:
        name = next(name for name in (*meter.labels, meter.each) if name not in kept)
        raise BudgetExceeded(
            f"The call was not made. The budget {budget.name} goes by the label {name}, which this call "
            "cannot store: its value is not a plain name, may be private, or is past the limit on labels.",
            budget.name,
        )
