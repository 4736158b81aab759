"""Counts a session's requests, and finds what its running totals hold beyond them."""

import re
from collections.abc import Iterator
from functools import lru_cache
from operator import add
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from tokenbook.sources.names import UNKNOWN_MODEL
from tokenbook.sources.remainder import aside, remainder
from tokenbook.usage.query import NO_COST, REPORTED
from tokenbook.usage.records import Count, Origin, Sighting, Time, identity

NanoUnits = Annotated[float, Meta(ge=0, le=10**17)]

PROVIDER = "github-copilot"
_PICODOLLARS_PER_NANO_UNIT = 10
_NOTHING = (0, 0, 0, 0, 0, 0)
DEDUCTED = 2  # The revision of a request that is left out of the remainders. It outranks a withdrawal.

# Input with both cache counters in it, cache read, cache write, output, reasoning, picodollars.
Amounts = tuple[int, ...]


class Counters(Struct, gc=False, rename="camel"):
    input_tokens: Count | None = None
    cache_read_tokens: Count | None = 0
    cache_write_tokens: Count | None = 0
    output_tokens: Count | None = None
    reasoning_tokens: Count | None = 0

    @property
    def are_unknown(self) -> bool:
        return self.input_tokens is None and self.output_tokens is None and not any(self.amounts(0))

    def amounts(self, nano_units: float | None) -> Amounts:
        return (
            self.input_tokens or 0,
            self.cache_read_tokens or 0,
            self.cache_write_tokens or 0,
            self.output_tokens or 0,
            self.reasoning_tokens or 0,
            picodollars(nano_units),
        )


class _Requests(Struct, gc=False):
    count: Count | None = 0


class Metrics(Struct, gc=False):
    requests: _Requests | None = None
    usage: Counters | None = None
    totalNanoAiu: NanoUnits | None = None


class Request(Struct, array_like=True, gc=False):
    at: Time
    model: str
    amounts: Amounts
    id: str = ""
    subagent: str = ""


class Run(Struct):
    """The replies since the session last began, was resumed or was shut down."""

    replies: int = 0
    output: int = 0  # Only some builds log it.


class _Account(Struct, array_like=True):
    """Of one model."""

    totals: Amounts = _NOTHING  # At the last shutdown.
    counted: Amounts = _NOTHING  # By then.
    since: Amounts = _NOTHING
    tokens_in_requests: int = 0
    lacks_costs: bool = False


class Tally(Struct):
    """Give it requests and shutdowns in their order."""

    accounts: dict[str, _Account] = {}
    repeats: dict[int, int] = {}

    def key(self, request: Request, session: str) -> int:
        return self._numbered(_key(request, session))

    def count(self, request: Request, key: int, origin: Origin) -> Sighting:
        amounts, account = request.amounts, self._account(request.model)
        account.since = tuple(map(add, account.since, amounts))
        account.tokens_in_requests += amounts[0] + amounts[3]
        account.lacks_costs |= not amounts[5]
        if request.subagent:
            origin = replace(origin, subagent=request.subagent)
        return _sighting(key, request, origin)

    def compaction(self, request: Request, origin: Origin) -> tuple[Sighting, Sighting]:
        """It is in no totals, and a fork's copy does not name its session.

        With a withdrawal, for a store that took it for a request like any other.
        """
        key = self._numbered(identity("copilot compaction", *request.amounts[:4]))
        mistaken = withdrawn(_key(request, origin.session), request.at, DEDUCTED)
        return _sighting(key, request, aside(origin)), mistaken

    def remainders(
        self, id: str | None, at: Time, metrics: dict[str, Metrics], run: Run, origin: Origin
    ) -> Iterator[Sighting]:
        """One for each model, even if it is nothing: that may revise what another store made of it."""
        models: dict[str, tuple[str, Amounts]] = {}
        for logged, metric in metrics.items():
            model, totals = models.get(_family(logged), (logged, _NOTHING))
            more = (metric.usage or Counters()).amounts(metric.totalNanoAiu)
            models[_family(logged)] = model, tuple(map(add, totals, more))
        if metrics and self._are_of_one_run(metrics, run):
            for account in self.accounts.values():
                account.totals = account.counted = _NOTHING
        for family, (model, totals) in models.items():
            account = self._account(model)
            fell = totals[0] < account.totals[0] or totals[3] < account.totals[3]
            known = account.since if fell else tuple(map(add, account.counted, account.since))
            account.totals, account.counted = totals, tuple(map(max, totals, known))
            key = identity("copilot shutdown", id or origin.session, at, family)
            whole, part = (
                _sighting(key, Request(at, model, sums), origin) for sums in (account.counted, known)
            )
            rest = remainder(whole, [part])
            rest.revision = account.tokens_in_requests
            if not any(account.since):  # Then the totals are all there is of the conversation itself.
                rest.origin = origin
            if account.lacks_costs or not rest.cost:  # What is left of the cost would include theirs.
                rest.cost, rest.logged = 0, NO_COST
            account.since = _NOTHING
            yield rest

    def _are_of_one_run(self, metrics: dict[str, Metrics], run: Run) -> bool:
        """Older builds start their totals from zero at a resume, and only the run's replies show that."""
        if not run.output:
            return 0 < run.replies == sum(m.requests.count or 0 for m in metrics.values() if m.requests)
        before = sum(account.totals[3] for account in self.accounts.values())
        now = sum(m.usage.output_tokens or 0 for m in metrics.values() if m.usage)
        return abs(now - run.output) < abs(now - before - run.output)

    def _numbered(self, key: int) -> int:
        repeats = self.repeats[key] = self.repeats.get(key, -1) + 1
        return identity(key, repeats) if repeats else key

    def _account(self, model: str) -> _Account:
        return self.accounts.get(family := _family(model)) or self.accounts.setdefault(family, _Account())


def _key(request: Request, session: str) -> int:
    """The stores share no id, and one can outlive another, so a request is known by its counters."""
    return identity("copilot", session, request.amounts[0], request.amounts[3])


def withdrawals(requests: dict[int, Request], rest: Sighting) -> list[Sighting]:
    """Of the requests that the remainder holds, which are then taken out of `requests`."""
    held = {
        key: request
        for key, request in requests.items()
        if request.at <= rest.at and _family(request.model) == _family(rest.model)
    }
    if sum(request.amounts[0] + request.amounts[3] for request in held.values()) > rest.total:
        return []  # They are from a run that was killed.
    for key in held:
        del requests[key]
    return [withdrawn(key, rest.at) for key in held]


def withdrawn(key: int, at: Time, revision: int = 0) -> Sighting:
    """Withdraws up to that revision. As a copy, it leaves a later one its own time and origin."""
    return Sighting(key, at, Origin(), "", copy=True, revision=revision + 1)


def picodollars(nano_units: float | None) -> int:
    return round(nano_units or 0) * _PICODOLLARS_PER_NANO_UNIT


def _sighting(key: int, request: Request, origin: Origin) -> Sighting:
    prompt, read, written, output, reasoning, cost = request.amounts
    return Sighting(
        key,
        request.at,
        origin,
        plain(request.model),
        max(0, prompt - read - written),
        read,
        written,
        output,
        min(reasoning, output),
        0,
        PROVIDER,
        "",
        request.id,
        cost,
        REPORTED if cost else NO_COST,
    )


@lru_cache(maxsize=256)
def plain(model: str) -> str:
    return model.removesuffix("-1m-internal").removesuffix("-1m") or UNKNOWN_MODEL


@lru_cache(maxsize=256)
def _family(model: str) -> str:
    """Telemetry may name the dated model that answered, and the totals the one that was asked for."""
    return re.sub(r"-\d{4}-?\d\d-?\d\d$", "", plain(model).lower().replace(".", "-"))
