"""What ties calls together: the context that they share, with its labels, and the call that they are in."""

import inspect
import os
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from decimal import Decimal
from functools import wraps
from random import Random
from typing import Any, NamedTuple, TypeVar, cast
from uuid import UUID

from tokenbook.capture.labels import label_name, label_text
from tokenbook.capture.rows import MEDIA_COUNTERS, PROMPT_COUNTERS, Call, Entry

Function = TypeVar("Function", bound=Callable[..., Any])

_random = Random()  # Not the shared generator, which applications seed.
_VERSION_AND_VARIANT = 0x7000_8000_0000_0000_0000
_RANDOM_BITS = 0x0FFF_3FFF_FFFF_FFFF_FFFF
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_random.seed)


def new_id(now_us: int) -> str:
    """A version 7 UUID. These ascend with time, so the index on them grows at one end."""
    bits = now_us // 1000 << 80 | _random.getrandbits(80) & _RANDOM_BITS | _VERSION_AND_VARIANT
    digits = bits.to_bytes(16).hex()
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"


class Child(NamedTuple):
    """A finished call inside another."""

    metrics: list[Entry]
    models: tuple[str, ...] | None  # For a request of an instrumented client: as asked for and as answered.


class Scope(NamedTuple):
    context_id: str | None = None
    parent_id: str | None = None
    families: tuple[list[Child], ...] = ()  # The children so far of each call that this is inside.
    labels: Mapping[str, object] = {}  # Each recorder screens them, with its own secrets.
    block: object = None  # The Context whose `with` made this scope,
    outer: "Scope | None" = None  # and the scope before it.

    def inside(self, call: Call, children: list[Child]) -> "Scope":
        return Scope(call.context_id, call.id, (*self.families, children), self.labels)


SCOPE = ContextVar("tokenbook", default=Scope())  # noqa: B039


def _size(entries: list[Entry]) -> tuple[int, int]:
    prompts = (entry.get(name, 0) for entry in entries for name in PROMPT_COUNTERS)
    return sum(prompts), sum(entry.get("output", 0) for entry in entries)


def _dollars(entries: list[Entry]) -> Decimal:
    amounts = (entry.get("reported_usd") or entry.get("estimated_usd") or 0 for entry in entries)
    return sum(map(Decimal, amounts), Decimal())


def _media(entries: list[Entry]) -> tuple[int, ...]:
    return tuple(sum(entry.get(name, 0) for entry in entries) for name in MEDIA_COUNTERS)


def _repeats_without_tokens(entry: Entry, model: str | None, theirs: list[Entry]) -> bool:
    if any(_size([entry])):
        return False
    if dollars := _dollars([entry]):
        return dollars in (_dollars(theirs), *(_dollars([one]) for one in theirs))
    # One picture is as many as another, so equal counts show a repeat only for the same model.
    return any(media := _media([entry])) and media == _media(
        [one for one in theirs if not model or one.get("model") in (model, None)]
    )


def own_metrics(entries: list[Entry], model: str | None, children: list[Child]) -> list[Entry]:
    """The entries that do not repeat what the calls inside have recorded."""
    theirs = [entry for child in children for entry in child.metrics]
    sizes = {_size(theirs), *(_size([entry]) for entry in theirs)} - {(0, 0)}
    if _size(entries) in sizes:
        return []
    has_requests = any(child.models is not None for child in children)
    models = {name for child in children for name in child.models or ()}

    def repeats(entry: Entry) -> bool:
        name = entry.get("model", model)
        if _repeats_without_tokens(entry, name, theirs):
            return True
        if not name:
            return has_requests
        return name in models or _size([entry]) in sizes

    return [entry for entry in entries if not repeats(entry)]


@contextmanager
def _bound(scope: Scope) -> Iterator[None]:
    token = SCOPE.set(scope)
    try:
        yield
    finally:
        SCOPE.reset(token)


def _drive(steps: Generator[Any, Any, Any], scope: Scope) -> Generator[Any, Any, Any]:
    """Binds the scope for each step alone, or the consumer's own calls would join it between steps."""
    resume: Callable[[Any], Any] = steps.send
    value: Any = None
    while True:
        try:
            with _bound(scope):
                item = resume(value)
                scope = SCOPE.get()
        except StopIteration as stop:
            return stop.value
        try:
            resume, value = steps.send, (yield item)
        except BaseException as error:
            resume, value = steps.throw, error


async def _awaited(steps: Awaitable[Any], scope: Scope) -> Any:
    with _bound(scope):
        return await steps


def _async_generator(function: Callable[..., Any], new_scope: Callable[[], Scope]) -> Callable[..., Any]:
    """`_drive` for async generators, which have no `yield from` by which to share it."""

    async def driven(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        steps, scope = function(*args, **kwargs), new_scope()
        resume, value = steps.asend, None
        while True:
            try:
                with _bound(scope):
                    item = await resume(value)
                    scope = SCOPE.get()
            except StopAsyncIteration:
                return
            try:
                resume, value = steps.asend, (yield item)
            except BaseException as error:
                resume, value = steps.athrow, error

    return driven


class Context:
    """A `with` block, or a decorator that gives each run of a function a context of its own."""

    def __init__(self, labels: Mapping[str, object]) -> None:
        self._labels = {label_name(name): label_text(value) for name, value in labels.items()}

    def _new_scope(self) -> Scope:
        outer, id = SCOPE.get(), UUID(int=_random.getrandbits(128), version=4)
        return Scope(str(id), outer.parent_id, outer.families, {**outer.labels, **self._labels})

    def __enter__(self) -> UUID:
        scope = self._new_scope()
        SCOPE.set(scope._replace(block=self, outer=SCOPE.get()))
        return UUID(scope.context_id)

    def __exit__(self, *_: object) -> None:
        # The way back is kept in the scope, because many tasks or threads can be in this one object at once.
        # It is not there when a generator is resumed or closed in another of them, whose scope must stay.
        scope: Scope | None = SCOPE.get()
        while scope and scope.block is not self:
            scope = scope.outer
        if scope and scope.outer:
            SCOPE.set(scope.outer)

    async def __aenter__(self) -> UUID:
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        self.__exit__()

    def __call__(self, function: Function) -> Function:
        def plain(*args: Any, **kwargs: Any) -> Any:
            with _bound(scope := self._new_scope()):
                result = function(*args, **kwargs)
            # Another decorator can hide an async function or a generator, whose body has not run yet.
            if inspect.iscoroutine(result):
                return _awaited(result, scope)
            if inspect.isgenerator(result):
                return _drive(result, scope)
            return _async_generator(lambda: result, lambda: scope)() if inspect.isasyncgen(result) else result

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            return await _awaited(function(*args, **kwargs), self._new_scope())

        def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            return (yield from _drive(function(*args, **kwargs), self._new_scope()))

        wrappers: list[tuple[Callable[[object], bool], Callable[..., Any]]] = [
            (inspect.iscoroutinefunction, coroutine),
            (inspect.isgeneratorfunction, generator),
            (inspect.isasyncgenfunction, _async_generator(function, self._new_scope)),
        ]
        wrapper = next((wrapper for fits, wrapper in wrappers if fits(function)), plain)
        return cast(Function, wraps(function)(wrapper))
