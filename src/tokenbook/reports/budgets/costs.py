"""What captured calls cost, worked out in one way for the caps and for the report."""

from collections import Counter
from zlib import crc32

from tokenbook.capture.caps.meters import Meter
from tokenbook.capture.reading import LATEST_US, Snapshot
from tokenbook.capture.rows import Call, Entry, State
from tokenbook.capture.stores.database import Execute
from tokenbook.capture.sums import BY_NOTHING, Sum, parts_of
from tokenbook.pricing import Prices
from tokenbook.reports.engine.call_costs import as_slice, is_uncertain, sums_between
from tokenbook.reports.engine.dates import Span, Zone
from tokenbook.settings import Settings
from tokenbook.usage.periods import period_start


class CallCosts:
    def __init__(self, prices: Prices, settings: Settings, zone: Zone) -> None:
        self._prices, self._zone, self._week_start = prices, zone, settings.week_start
        self.version = f"{prices.data_date} {crc32(repr(settings.prices).encode())}"

    def period(self, per: str, at_us: int) -> tuple[int, int]:
        day = self._zone.day(at_us // 1000)
        start, end = (
            self._zone.bounds(Span(period_start(day, per, self._week_start, back)))[0] for back in (0, -1)
        )
        return (start or 0) * 1000, end * 1000 if end else LATEST_US

    def of_call(self, call: Call, state: State, metrics: list[Entry] | None) -> tuple[int, bool]:
        cost, is_all = 0, True
        for usage in map(Sum._make, parts_of(call, state, metrics) if call.kind == "call" else ()):
            charge = self._prices.charge(as_slice(usage, self._prices))
            cost += charge.reported + charge.estimated
            is_free = state == "failed" and usage.basis == BY_NOTHING
            is_all = is_all and (is_free or not (charge.unpriced or is_uncertain(usage)))
        return cost, is_all

    def sums(self, execute: Execute, meter: Meter) -> list[tuple[str, Sum]]:
        """The finished calls that it covers, each sum with its value of `each`."""
        bounds = meter.start_us, meter.end_us
        names = [*meter.labels, *filter(None, [meter.each])]
        if not names:
            sums = sums_between(Snapshot(execute), *bounds, self._prices)
            return [("", usage) for usage in sums if usage.kind == "call" and usage.basis != BY_NOTHING]

        from tokenbook.capture.packs import runs_between
        from tokenbook.reports.calls.labelled import Labelled

        filters = {"kind": ["call"], **{name: [value] for name, value in meter.labels.items()}}
        tables = Labelled(runs_between(execute, *bounds), bounds, names, filters, self._prices).tables
        tables = [table for table in tables if table.like.basis != BY_NOTHING]
        if not meter.each:
            return [("", table.total()) for table in tables]
        return [(value, usage) for table in tables for (value,), usage in table.sums([meter.each]) if value]

    def spent(self, execute: Execute, meter: Meter) -> Counter[str]:
        spent: Counter[str] = Counter()
        for value, usage in self.sums(execute, meter):
            charge = self._prices.charge(as_slice(usage, self._prices))
            spent[value] += charge.reported + charge.estimated
        return spent
