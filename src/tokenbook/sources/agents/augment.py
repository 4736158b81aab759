"""Augment's Auggie rewrites a session's file, with one exchange for each request."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from msgspec import Raw, Struct, ValidationError, convert, field

from tokenbook.sources.document import load, usage_in
from tokenbook.sources.ids import call_name
from tokenbook.sources.jsonl import NO_TIME, reason_for
from tokenbook.sources.locations.layouts import names_in, session_in
from tokenbook.sources.log import Log
from tokenbook.sources.names import UNKNOWN_MODEL, provider_of
from tokenbook.sources.remainder import aside
from tokenbook.usage.money import from_dollars
from tokenbook.usage.query import NO_COST, REPORTED
from tokenbook.usage.records import (
    Count,
    Dollars,
    Message,
    Origin,
    Record,
    Sighting,
    Time,
    ToolCall,
    ToolResult,
    identity,
)

NO_SUBAGENTS = "sessions whose subagents' usage is not logged, which only Augment can turn on"

_IN_DOLLARS = 2
_SAVING = timedelta(seconds=1)  # `created` is the time of the first save, which follows a reply.


class _Usage(Struct, gc=False):
    input_tokens: Count | None = 0
    cache_read_input_tokens: Count | None = 0
    cache_creation_input_tokens: Count | None = 0
    output_tokens: Count | None = 0


class _Billing(Struct, gc=False):
    transaction_id: str | None = None
    usage_unit: int | None = None
    cost_usd: str | float | None = None
    effective_model_name: str | None = None


class _Folder(Struct, gc=False):
    repository_root: str | None = None
    folder_root: str | None = None


class _Editor(Struct, gc=False):
    workspace_folders: list[_Folder] | None = None


class _Tool(Struct, gc=False):
    tool_use_id: str = ""
    tool_name: str = ""
    is_error: bool | None = False


class _Node(Struct, gc=False):
    ide_state_node: _Editor | None = None
    tool_result_node: _Tool | None = None
    tool_use: _Tool | None = None
    token_usage: Raw = Raw()
    billing_metadata: _Billing | None = None


class _Exchange(Struct, gc=False):
    request_id: str | None = None
    model_id: str | None = None
    request_message: str | None = None
    response_text: str | None = None
    request_nodes: list[_Node] | None = None
    response_nodes: list[_Node] | None = None


class _Entry(Struct, gc=False, rename="camel"):
    exchange: _Exchange = field(default_factory=_Exchange)
    finished_at: Time | None = None
    is_history_summary: bool | None = False


class _Subagent(Struct, gc=False, rename="camel"):
    name: str | None = None
    model: str | None = None
    chat_history: list[_Entry] = []


class _Summary(_Usage):
    request_id: str | None = None
    model: str | None = None
    finishedAt: Time | None = None
    cost_usd: str | float | None = None


class _State(Struct, gc=False, rename="camel"):
    model_id: str | None = None


class _Session(Struct, gc=False, rename="camel"):
    session_id: str | None = None
    created: Time | None = None
    agent_state: _State | None = None
    chat_history: list[_Entry] = []
    sub_agents: list[_Subagent] | None = None
    summarizations: list[_Summary] | None = None
    sub_agent_cost_usd: float | None = 0
    sub_agent_credits_used: float | None = 0


def read(log: Log) -> Iterator[Record]:
    if (session := load(log, _Session)) is None:
        return
    id = session.session_id or session_in(names_in(log.path, 1)[0].removesuffix(".json"))
    origin, model = Origin(id, _directory(session.chat_history)), (session.agent_state or _State()).model_id
    reader = _Reader(log, session)
    yield from reader.exchanges(session.chat_history, origin, model)
    for subagent in session.sub_agents or ():
        own = Origin(id, origin.directory, subagent=subagent.name or "subagent")
        yield from reader.exchanges(subagent.chat_history, own, subagent.model)
    for summary in session.summarizations or ():
        if at := reader.time(summary.finishedAt):
            name, cost = summary.request_id or f"{id} summary {at}", reader.picodollars(summary.cost_usd)
            yield reader.sighting(name, at, aside(origin), summary.model or UNKNOWN_MODEL, summary, cost)
    if (session.sub_agent_cost_usd or session.sub_agent_credits_used) and not session.sub_agents:
        log.lack(NO_SUBAGENTS)


def _directory(history: list[_Entry]) -> str:
    editors = (node.ide_state_node for entry in history for node in entry.exchange.request_nodes or ())
    folders = (folder for editor in editors if editor for folder in editor.workspace_folders or ())
    return next(filter(None, (folder.repository_root or folder.folder_root for folder in folders)), "")


class _Reader:
    def __init__(self, log: Log, session: _Session) -> None:
        self._log, self._created = log, session.created
        self._transactions: set[str] = set()
        self._copied_until = _end_of_copies(session)

    def exchanges(self, history: list[_Entry], origin: Origin, chosen: str | None) -> Iterator[Record]:
        calls: dict[str, str] = {}
        for number, entry in enumerate(history):
            if (at := self.time(entry.finished_at)) is None:
                continue
            exchange, nodes = entry.exchange, entry.exchange.response_nodes or []
            name = exchange.request_id or f"{origin.session} {origin.subagent} {number}"
            bills = [node.billing_metadata for node in nodes if node.billing_metadata]
            billed = next(filter(None, (bill.effective_model_name for bill in bills)), UNKNOWN_MODEL)
            model, cost = exchange.model_id or chosen or billed, sum(map(self._cost, bills))
            for node in nodes:
                if usage := usage_in(node.token_usage, _Usage, self._log.reject):
                    yield self.sighting(name, at, origin, model, usage, cost)
            if self._is_copy(at):  # It must not be as early as the original.
                at = self._created or at
            if exchange.request_message and not (entry.is_history_summary or origin.subagent):
                yield Message(f"{name} user", at, origin, "user", len(exchange.request_message))
            for result in filter(None, (node.tool_result_node for node in exchange.request_nodes or ())):
                if result.tool_use_id in calls:
                    yield ToolResult(calls[result.tool_use_id], at, bool(result.is_error))
            if exchange.response_text and not entry.is_history_summary:
                yield Message(name, at, origin, "assistant", len(exchange.response_text), model)
            for call in filter(None, (node.tool_use for node in nodes)):
                calls[call.tool_use_id] = call_name(call.tool_use_id, name)
                yield ToolCall(calls[call.tool_use_id], at, origin, call.tool_name, model)

    def sighting(
        self, name: str, at: datetime, origin: Origin, model: str, usage: _Usage, cost: int
    ) -> Sighting:
        return Sighting(
            identity("augment", name),
            at,
            origin,
            model,
            usage.input_tokens or 0,
            usage.cache_read_input_tokens or 0,
            usage.cache_creation_input_tokens or 0,
            usage.output_tokens or 0,
            provider=provider_of(model),
            cost=cost,
            logged=REPORTED if cost else NO_COST,
            copy=self._is_copy(at),
        )

    def time(self, logged: datetime | None) -> datetime | None:
        if (at := logged or self._created) is None:
            self._log.reject(NO_TIME)
        return at

    def picodollars(self, logged: str | float | None) -> int:
        try:
            return from_dollars(convert(logged or 0, Dollars, strict=False))
        except ValidationError as error:
            self._log.reject(reason_for(error))
            return 0

    def _cost(self, bill: _Billing) -> int:
        if bill.usage_unit != _IN_DOLLARS or bill.transaction_id in self._transactions:
            return 0
        if bill.transaction_id:
            self._transactions.add(bill.transaction_id)
        return self.picodollars(bill.cost_usd)

    def _is_copy(self, at: datetime) -> bool:
        return self._copied_until is not None and at <= self._copied_until


def _end_of_copies(session: _Session) -> datetime | None:
    """A fork does not mark what it copied: those are the turns that were over before it was first saved."""
    history = session.chat_history
    ends = (
        entry.finished_at
        for number, entry in enumerate(history, 1)
        if number == len(history) or history[number].exchange.request_message
    )
    return max((end for end in ends if end and (session.created or end) - end > _SAVING), default=None)
