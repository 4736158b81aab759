"""Why usage is missing: what was looked for and found, and the state of the ledger and the prices."""

import os
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from tokenbook import settings as settings_file
from tokenbook.ledger import View, consult
from tokenbook.ledger.places import disk_bytes
from tokenbook.ledger.query.survey import Fault
from tokenbook.ledger.upkeep import health
from tokenbook.ledger.upkeep.health import Checkup
from tokenbook.pricing import Prices
from tokenbook.reports.engine.context import SCHEMA
from tokenbook.reports.engine.opening import Access, ledger_scope
from tokenbook.reports.engine.tally import Report, Row
from tokenbook.settings import Settings
from tokenbook.sources.registry import all_sources
from tokenbook.usage.query import Query
from tokenbook.usage.times import utc_time

FOUND, NO_LOGS, NOT_INSTALLED, UNREADABLE = "found", "no logs", "not installed", "unreadable"
_COUNTS = (
    "files", "events", "tool_calls", "messages", "gone", "root_missing", "unknown", "present", "imported",
)  # fmt: skip
_OLD_PRICES_DAYS = 60


def diagnose(access: Access, sources: Sequence[str] = (), *, repair: bool = False) -> Report:
    """Reads new logs as a report does, but only into a ledger that has proved usable, and imports nothing."""
    settings = settings_file.load()
    prices = Prices(settings.prices)
    scope = ledger_scope(settings, prices, access, sources)
    checkup = health.check(scope.store, repair=repair) if scope.store else Checkup([], False)
    if not checkup.is_usable:
        scope = scope._replace(store=None)
    return consult(scope, lambda view: _report(view, settings, prices, checkup), moving_in=False)


def _report(view: View, settings: Settings, prices: Prices, checkup: Checkup) -> Report:
    held = view.holdings() if view.scope.store else {}
    rows = [_source(view, name, held.get(name, Counter())) for name in view.searched]
    in_store = [*checkup.faults, *view.lost_detail()]
    if view.failure and not checkup.faults:
        in_store.append(
            Fault(f"The ledger failed: {view.failure}", "Check its disk's free space and health.")
        )
    remedy = "Give your user permission to read it, or move it out of the agent's folder."
    faults = [*in_store, *(Fault(problem, remedy) for problem in view.unreadable)]
    report = {
        "schema": SCHEMA,
        "report": "doctor",
        "ok": not faults,
        "faults": [fault._asdict() for fault in faults],
        "rows": rows,
        "store": _store(view, settings, sum(held.values(), Counter[str]()), is_sound=not in_store),
        "machines": [
            {"machine": machine, "last_sync": utc_time(at)}
            for machine, at in sorted(view.last_seen().items())
        ],
        "prices": {
            "data_date": prices.data_date,
            "age_days": (datetime.now(UTC).date() - prices.data_date).days,
            "unpriced_models": _unpriced(view, prices),
        },
        "llm_usage": awaited[0] if (awaited := view.awaited_import()) else None,
    }
    return {**report, "advice": _advice(report, view, settings, checkup)}


def _source(view: View, name: str, held: Counter[str]) -> Row:
    search = view.searched[name]
    if any(problem.startswith(f"{name}: ") for problem in view.unreadable):
        status = UNREADABLE
    elif search.logs:
        status = FOUND
    else:
        status = NO_LOGS if any(map(os.path.exists, search.roots)) else NOT_INSTALLED
    return {
        "source": name,
        "status": status,
        "paths": search.roots,
        "logs": len(search.logs),
        "rejected": {reason: n for (source, reason), n in sorted(view.rejected.items()) if source == name},
        "stored": {key: held[key] for key in _COUNTS},
    }


def _store(view: View, settings: Settings, held: Counter[str], *, is_sound: bool) -> Row:
    path, is_open = settings.values["store.path"], bool(view.scope.store)
    return {
        "path": path,
        "enabled": bool(settings.store_path),
        "integrity": ("ok" if is_sound else "failed") if settings.store_path else None,
        "schema_version": view.schema_version() if is_open else None,
        "bytes": disk_bytes(path),
        **{key: held[key] if is_open else None for key in _COUNTS},
    }


def _unpriced(view: View, prices: Prices) -> list[Row]:
    events: Counter[str] = Counter()
    for usage in view.usage(Query()):
        if prices.charge(usage).unpriced:
            events[usage.model] += usage.events
    return [{"model": model, "events": count} for model, count in events.most_common()]


def _advice(report: Report, view: View, settings: Settings, checkup: Checkup) -> list[str]:
    """What is no fault, but may be why a total is lower than expected."""
    store, prices, advice = report["store"], report["prices"], []
    if checkup.mended:
        advice.append(f"Repaired {checkup.mended:,} of the ledger's rows.")
    if not store["enabled"]:
        advice.append(
            f"Nothing is kept when logs are deleted: the store is disabled by {settings.store_disabled_by}"
        )
    if not any(row["logs"] for row in report["rows"]):
        source = next((row["source"] for row in report["rows"]), "NAME")
        advice.append(f"No logs were found. If they are elsewhere, name the place: --source-dir {source}=DIR")
    if store["present"]:
        advice.append(
            f"{store['present']:,} stored logs lie outside the folders searched, and are not reported. "
            "Set the agent's variable (such as CLAUDE_CONFIG_DIR) or --source-dir as when they were read."
        )
    if store["root_missing"]:
        advice.append(
            f"{store['root_missing']:,} stored logs lie under a folder that is missing, perhaps on an "
            "unplugged disk. Their usage still counts."
        )
    if unknown := sorted(view.stored_sources().difference(all_sources(settings.source_modules))):
        advice.append(
            f"Stored usage of {', '.join(unknown)} is not reported, for want of a source of that name. "
            "Upgrade tokenbook, or add its module to sources.modules."
        )
    if view.rejected:
        advice.append("Rejected records are left out of the totals. The rest of their logs counts.")
    if prices["unpriced_models"]:
        advice.append(
            "Unpriced models count in tokens, not in dollars. `tokenbook prices MODEL` shows what to do."
        )
    if prices["age_days"] > _OLD_PRICES_DAYS:
        advice.append("The prices are old. `tokenbook prices update` fetches newer ones.")
    if awaited := view.awaited_import():
        advice.append(awaited[1])
    return advice
