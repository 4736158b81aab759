"""Requests in the order in which one conversation made them, and what a finding about them holds."""

from collections import Counter
from typing import NamedTuple

from tokenbook.pricing import Prices
from tokenbook.pricing.prices import Rates
from tokenbook.reports.engine.context import Context
from tokenbook.usage.fields import SIDE_CALLS
from tokenbook.usage.records import Sighting
from tokenbook.usage.times import milliseconds

SessionKey = tuple[str, str]  # Its source and id.


class Turn(NamedTuple):
    """A single request with a price."""

    seen: Sighting
    at: int
    prompt: int
    rates: Rates

    def cost(self, rates: Rates | None = None, without: int = 0) -> int:
        """Of its tokens, less the first `without` of its prompt: those are the ones that a cache holds."""
        seen, rates = self.seen, rates or self.rates
        read = max(seen.cache_read - without, 0)
        written = max(seen.cache_write - max(without - seen.cache_read, 0), 0)
        fresh = max(self.prompt - without, 0) - read - written
        written_1h = min(seen.cache_write_1h, written)
        return (
            fresh * rates.input
            + read * rates.cache_read
            + (written - written_1h) * rates.cache_write
            + written_1h * rates.cache_write_1h
            + seen.output * rates.output
        )

    def rates_for(
        self, prices: Prices, *, model: str = "", tier: str | None = None, without: int = 0
    ) -> Rates:
        """Its own, where the other has none."""
        seen = self.seen
        tier = seen.tier if tier is None else tier
        return (
            prices.rates(model or seen.model, seen.provider, tier, self.at, self.prompt - without)
            or self.rates
        )


class Thread(NamedTuple):
    """A session's own requests, or one subagent's. Each has a context and a cache of its own."""

    session: SessionKey
    subagent: str
    project: tuple[str, str]
    turns: list[Turn]


class Finding:
    def __init__(self, kind: str, action: str) -> None:
        self.kind, self.action = kind, action
        self.evidence = ""
        self.requests = 0
        self.cost = 0  # Of those requests.
        self.savings: Counter[SessionKey] = Counter()

    def add(self, thread: Thread, saving: int, *turns: Turn) -> None:
        self.savings[thread.session] += saving
        self.requests += len(turns)
        self.cost += sum(turn.cost() for turn in turns)

    @property
    def saving(self) -> int:
        return self.savings.total()


def threads_of(context: Context) -> list[Thread]:
    threads: dict[tuple[str, str, str], Thread] = {}
    rates_of = context.books.prices.rates
    for seen, names, _ in context.ledger("Advice").requests(context.query()):
        at, prompt, origin = (
            milliseconds(seen.at),
            seen.input + seen.cache_read + seen.cache_write,
            seen.origin,
        )
        rates = rates_of(seen.model, seen.provider, seen.tier, at, prompt)
        if rates and seen.single and prompt and origin.subagent != SIDE_CALLS:
            if (thread := threads.get(key := (names.source, origin.session, origin.subagent))) is None:
                thread = threads[key] = Thread(
                    key[:2], origin.subagent, (names.project, names.repository), []
                )
            thread.turns.append(Turn(seen, at, prompt, rates))
    return list(threads.values())
