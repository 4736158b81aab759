"""Why usage is missing: what was looked for and found, and the state of the ledger and the prices."""

import os
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import TypedDict, cast

from tokenbook import settings as settings_file
from tokenbook.ledger import View, consult
from tokenbook.ledger.places import disk_bytes
from tokenbook.ledger.query.survey import Fault
from tokenbook.ledger.upkeep import health
from tokenbook.ledger.upkeep.health import Checkup
from tokenbook.ledger.upkeep.schedule import UNSCHEDULED, is_scheduled
from tokenbook.pricing import Prices
from tokenbook.reports.engine.backups import unpack_calls
from tokenbook.reports.engine.opening import Access, ledger_scope
from tokenbook.reports.engine.values import SCHEMA
from tokenbook.settings import Settings
from tokenbook.sources.registry import all_sources
from tokenbook.sources.uncounted import installed
from tokenbook.usage.query import Query
from tokenbook.usage.times import utc_time

FOUND, NO_LOGS, NOT_INSTALLED, UNREADABLE = "found", "no logs", "not installed", "unreadable"
BY_IMPORT = "by import"
_OLD_PRICES_DAYS = 60


class LogFlaw(TypedDict):
    path: str
    line: int | None  # Of the first such record.
    reason: str
    records: int
    rejected: bool  # Otherwise the log lacks them.


class KnownFolder(TypedDict):
    path: str
    account: str


class SourceState(TypedDict):
    source: str
    status: str
    paths: list[str]
    folders: list[KnownFolder]
    logs: int
    rejected: dict[str, int]
    flaws: list[LogFlaw]
    stored: dict[str, int]


class Holdings(TypedDict):
    """Each is None if the ledger cannot be opened."""

    files: int | None
    events: int | None
    tool_calls: int | None
    messages: int | None
    gone: int | None
    root_missing: int | None
    unknown: int | None
    present: int | None
    imported: int | None


class LedgerState(Holdings):
    path: str
    enabled: bool
    integrity: str | None
    schema_version: int | None
    bytes: int


class MachineState(TypedDict):
    machine: str
    last_sync: datetime


class Unpriced(TypedDict):
    model: str
    lack: str  # What has no price: the model, or only its tier or searches.
    events: int


class PriceState(TypedDict):
    data_date: date
    age_days: int
    unpriced_models: list[Unpriced]


class Diagnosis(TypedDict):
    schema: int
    report: str
    ok: bool
    faults: list[dict[str, str]]
    rows: list[SourceState]
    store: LedgerState
    machines: list[MachineState]
    prices: PriceState
    llm_usage: str | None
    advice: list[str]


def diagnose(access: Access, sources: Sequence[str] = (), *, repair: bool = False) -> Diagnosis:
    """Reads new logs as a report does, but only into a ledger that has proved usable, and imports nothing."""
    settings = settings_file.load()
    prices = Prices(settings.prices)
    scope = ledger_scope(settings, prices, access._replace(everywhere=True), sources)
    checkup = health.check(scope.ledger, repair=repair) if scope.ledger else Checkup([], False)
    if not checkup.is_usable:
        scope = scope._replace(ledger=None)
    unpack_calls(settings, scope.ledger)
    return consult(scope, lambda view: _report(view, settings, prices, checkup), moving_in=False)


def _report(view: View, settings: Settings, prices: Prices, checkup: Checkup) -> Diagnosis:
    held = view.holdings() if view.scope.ledger else {}
    rows = [_source(view, name, held.get(name, Counter())) for name in view.searched]
    in_store = [*checkup.faults, *view.lost_detail()]
    if view.failure and not checkup.faults:
        in_store.append(
            Fault(f"The ledger failed: {view.failure}", "Check its disk's free space and health.")
        )
    remedy = "Give your user permission to read it, or move it out of the agent's folder."
    faults = [*in_store, *(Fault(problem, remedy) for problem in view.unreadable)]
    report: Diagnosis = {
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
        "advice": [],
    }
    return {**report, "advice": _advice(report, view, settings, checkup)}


def _source(view: View, name: str, held: Counter[str]) -> SourceState:
    search = view.searched[name]
    if any(problem.startswith(f"{name}: ") for problem in view.unreadable):
        status = UNREADABLE
    elif not (search.source.roots or search.custom):
        status = BY_IMPORT
    elif search.logs:
        status = FOUND
    else:
        status = NO_LOGS if any(map(os.path.exists, search.roots)) else NOT_INSTALLED
    flaws = [
        LogFlaw(
            path=file.path,
            line=flaw.line or None,
            reason=reason,
            records=flaw.records,
            rejected=not flaw.passing,
        )
        for file, reason, flaw in view.flaws
        if file.source == name
    ]
    rejected: Counter[str] = Counter()
    for own in flaws:
        rejected += Counter({own["reason"]: own["records"] * own["rejected"]})
    return {
        "source": name,
        "status": status,
        "paths": search.roots,
        "folders": [
            {"path": root, "account": folder.account} for root, folder in search.coverage.known.items()
        ],
        "logs": len(search.logs),
        "rejected": dict(sorted(rejected.items())),
        "flaws": flaws,
        "stored": {key: held[key] for key in Holdings.__annotations__},
    }


def _store(view: View, settings: Settings, held: Counter[str], *, is_sound: bool) -> LedgerState:
    path, is_open = settings.values["store.path"], bool(view.scope.ledger)
    return {
        "path": path,
        "enabled": bool(settings.ledger_path),
        "integrity": ("ok" if is_sound else "failed") if settings.ledger_path else None,
        "schema_version": view.schema_version() if is_open else None,
        "bytes": disk_bytes(path),
        **cast(Holdings, {key: held[key] if is_open else None for key in Holdings.__annotations__}),
    }


def _unpriced(view: View, prices: Prices) -> list[Unpriced]:
    events: Counter[tuple[str, str]] = Counter()
    for usage in view.usage(Query()):
        if prices.charge(usage).unpriced:
            events[usage.model, prices.lack(usage)] += usage.events
    return [{"model": model, "lack": lack, "events": count} for (model, lack), count in events.most_common()]


def _advice(report: Diagnosis, view: View, settings: Settings, checkup: Checkup) -> list[str]:
    """What is no fault, but may be why a total is lower than expected."""
    ledger, prices, advice = report["store"], report["prices"], [*checkup.done]
    if not ledger["enabled"]:
        advice.append(
            f"Nothing is kept when logs are deleted: the ledger is disabled by {settings.ledger_disabled_by}"
        )
    elif not is_scheduled(ledger["path"]):
        advice.append(UNSCHEDULED)
    if not any(row["logs"] for row in report["rows"]):
        source = next((row["source"] for row in report["rows"]), "NAME")
        advice.append(f"No logs were found. If they are elsewhere, name the place: --source-dir {source}=DIR")
    if ledger["present"]:
        advice.append(
            f"Stored logs outside the folders searched, which are not reported: {ledger['present']:,}. "
            "Name their folder with --source-dir, or under [accounts] in config.toml."
        )
    if ledger["root_missing"]:
        advice.append(
            "Stored logs under a folder that is missing, perhaps on an unplugged disk: "
            f"{ledger['root_missing']:,}. Their usage still counts."
        )
    if unknown := sorted(view.stored_sources().difference(all_sources(settings.source_modules))):
        advice.append(
            f"Stored usage of {', '.join(unknown)} is not reported, for want of a source of that name. "
            "Upgrade tokenbook, or add its module to sources.modules."
        )
    if any(row["rejected"] for row in report["rows"]):
        advice.append("Rejected records are left out of the totals. The rest of their logs counts.")
    if prices["unpriced_models"]:
        advice.append(
            "Unpriced models count in tokens, not in dollars. `tokenbook prices MODEL` shows what to do."
        )
    if prices["age_days"] > _OLD_PRICES_DAYS:
        advice.append("The prices are old. `tokenbook prices update` fetches newer ones.")
    advice += [agent.advice for agent in installed()]
    if awaited := view.awaited_import():
        advice.append(awaited[1])
    return advice
