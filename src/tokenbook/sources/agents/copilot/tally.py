"""Counts a session's requests, and finds what its running totals hold beyond them."""

import re
from collections.abc import Iterator
from functools import lru_cache
from operator import add
from typing import Annotated

from msgspec import Meta, Struct

from tokenbook.sources.names import UNKNOWN_MODEL
from tokenbook.usage.query import NO_COST, REPORTED
from tokenbook.usage.records import Count, Origin, Sighting, Time, identity

NanoUnits = Annotated[float, Meta(ge=0, le=10**17)]

_PICODOLLARS_PER_NANO_UNIT = 10
_PROVIDER = "github-copilot"
_NOTHING = (0, 0, 0, 0, 0, 0)
DEDUCTED = 2  # The revision of a request that is left out of the remainders. It outranks a withdrawal.

# Input with both cache counters in it, cache read, cache write, output, reasoning, picodollars.
Amounts = tuple[int, ...]


class Counters(Struct, gc=False, rename="camel"):
    input_tokens: Count | None = 0
    cache_read_tokens: Count | None = 0
    cache_write_tokens: Count | None = 0
    output_tokens: Count | None = 0
    reasoning_tokens: Count | None = 0

    def amounts(self, nano_units: float | None) -> Amounts:
        return (
            self.input_tokens or 0,
            self.cache_read_tokens or 0,
            self.cache_write_tokens or 0,
            self.output_tokens or 0,
            self.reasoning_tokens or 0,
            picodollars(nano_units),
        )


class Metrics(Struct, gc=False):
    usage: Counters | None = None
    totalNanoAiu: NanoUnits | None = None


class Request(Struct, array_like=True, gc=False):
    at: Time
    model: str
    amounts: Amounts
    id: str = ""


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
        """The stores share no id, and one can outlive another, so a request is known by its counters."""
        key = identity("copilot", session, request.amounts[0], request.amounts[3])
        repeats = self.repeats[key] = self.repeats.get(key, -1) + 1
        return identity(key, repeats) if repeats else key

    def count(self, request: Request, key: int, origin: Origin) -> Sighting:
        amounts, account = request.amounts, self._account(request.model)
        account.since = tuple(map(add, account.since, amounts))
        account.tokens_in_requests += amounts[0] + amounts[3]
        account.lacks_costs |= not amounts[5]
        return _sighting(key, request, origin)

    def remainders(
        self, id: str | None, at: Time, metrics: dict[str, Metrics], origin: Origin
    ) -> Iterator[Sighting]:
        """One for each model, even if it is nothing: that may revise what another store made of it."""
        models: dict[str, tuple[str, Amounts]] = {}
        for logged, metric in metrics.items():
            model, totals = models.get(_family(logged), (logged, _NOTHING))
            more = (metric.usage or Counters()).amounts(metric.totalNanoAiu)
            models[_family(logged)] = model, tuple(map(add, totals, more))
        for family, (model, totals) in models.items():
            account = self._account(model)
            began_afresh = totals[0] < account.totals[0] or totals[3] < account.totals[3]
            counted = account.since if began_afresh else tuple(map(add, account.counted, account.since))
            rest = [max(0, total - known) for total, known in zip(totals, counted, strict=True)]
            account.totals, account.counted, account.since = totals, tuple(map(add, counted, rest)), _NOTHING
            if account.lacks_costs:  # What is left of the cost would include theirs.
                rest[5] = 0
            key = identity("copilot shutdown", id or origin.session, at, family)
            sighting = _sighting(key, Request(at, model, tuple(rest)), origin)
            sighting.single, sighting.revision = False, account.tokens_in_requests
            yield sighting

    def _account(self, model: str) -> _Account:
        return self.accounts.get(family := _family(model)) or self.accounts.setdefault(family, _Account())


def withdrawals(requests: dict[int, Request], remainder: Sighting) -> list[Sighting]:
    """Of the requests that the remainder holds, which are then taken out of `requests`."""
    held = {
        key: request
        for key, request in requests.items()
        if request.at <= remainder.at and _family(request.model) == _family(remainder.model)
    }
    if sum(request.amounts[0] + request.amounts[3] for request in held.values()) > remainder.total:
        return []  # They are from a run that was killed.
    for key in held:
        del requests[key]
    return [withdrawn(key, remainder.at) for key in held]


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
        _PROVIDER,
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
