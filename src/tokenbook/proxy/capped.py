"""One run of an agent, through a proxy of its own that lets it spend only so much."""

import asyncio
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, suppress
from decimal import Decimal
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

from tokenbook.capture.sessions.command import agent_of, arguments_of
from tokenbook.capture.sessions.process import run_process
from tokenbook.proxy.agents import Uncappable, routing
from tokenbook.proxy.server import Proxy
from tokenbook.proxy.upstreams import HEALTH, PROVIDERS, Upstream, upstreams, variables
from tokenbook.usage.loopback import is_loopback


@contextmanager
def _in_a_thread(proxy: Proxy) -> Iterator[str]:
    """The main thread is needed for the agent's signals."""
    address: Future[str] = Future()
    ended: Future[None] = Future()

    async def serve() -> None:
        async with proxy.listening("127.0.0.1", 0) as listening_at:
            address.set_result(listening_at)
            await asyncio.wrap_future(ended)

    with ThreadPoolExecutor(1) as thread:
        serving = thread.submit(asyncio.run, serve())
        try:
            either: list[Future[Any]] = [address, serving]
            wait(either, return_when="FIRST_COMPLETED")
            if address.done():
                yield address.result()
        finally:
            ended.set_result(None)
        serving.result()


def _is_a_proxy_of_ours(target: Upstream) -> bool:
    """One on another machine needs its token, which is not passed on, so it records nothing."""
    url = urlsplit(target.url)
    if url.scheme == "http" and url.path and is_loopback(target.host):
        with suppress(OSError, HTTPException), closing(HTTPConnection(url.netloc, timeout=10)) as connection:
            connection.request("GET", f"/{HEALTH}")
            return b'"tokenbook' in connection.getresponse().read(1000)
    return False


def run_capped(command: Sequence[str], agent: str | None, usd: Decimal, note: Callable[[str], None]) -> int:
    """Returns the exit status, as `run_process` does. Each request has a row, and the run has none."""
    agent = agent_of(command, agent)
    route = routing(agent, arguments_of(command))
    # Every provider's variable, for the programs that the agent starts. A gateway stays behind the proxy.
    gateways = {name: url for name, known in PROVIDERS.items() if (url := os.environ.get(known.variable))}
    targets = upstreams(gateways | ({agent: route.url} if route.url else {}))
    if ours := [target.name for target in targets.values() if _is_a_proxy_of_ours(target)]:
        names = (PROVIDERS[name].variable if name in PROVIDERS else "Codex's base URL" for name in ours)
        raise Uncappable(
            f"Another tokenbook proxy would record each request again. Unset {', '.join(names)}."
        )
    labels = {"capped_run": str(uuid4())}
    proxy = Proxy(targets, cap={"name": "cap", "usd": usd, "per": "run", "labels": labels})
    with _in_a_thread(proxy) as address:
        env = os.environ | variables((targets[name] for name in PROVIDERS), address)
        direct = ",".join(filter(None, [env.get("no_proxy") or env.get("NO_PROXY"), "127.0.0.1"]))
        env |= {"no_proxy": direct, "NO_PROXY": direct}
        added = route.words(targets[agent].base_url(address)) if route.url else ()
        end = command.index("--") if "--" in command else len(command)
        status = run_process([*command[:end], *added, *command[end:]], None, None, env=env)
    if proxy.over_budget:
        note(proxy.over_budget)
        note("A request's highest possible cost must fit, so --cap must be that much above the run's spend.")
    elif status and proxy.limited_replies:
        note("tokenbook: The length of replies was limited to fit the cap. If one was cut, raise --cap.")
    elif not proxy.served:
        note(f"tokenbook: No request came through the proxy. If {agent} made any, they were not capped.")
    return status
