"""A proxy that is the whole process, and runs until a signal stops it."""

import asyncio
import signal
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress

from tokenbook.proxy.server import Proxy
from tokenbook.proxy.upstreams import Upstream
from tokenbook.usage.spelling import plural

if sys.platform != "win32":
    import resource


def _allow_many_connections() -> None:
    """A call takes two descriptors, and the usual limit is 256 or 1,024."""
    if sys.platform != "win32":
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):  # macOS has no hard limit, but refuses more than 10,240.
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (10_240 if most == resource.RLIM_INFINITY else most, most)
            )


def serve(
    upstreams: Mapping[str, Upstream],
    host: str,
    port: int,
    token: str,
    announce: Callable[[str], None],
    note: Callable[[str], None],
) -> None:
    """The first signal waits for the requests under way, and a second one cuts them."""

    async def until_stopped() -> None:
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        async with proxy.listening(host, port) as address:
            announce(address)
            await stop.wait()
            stop.clear()
            proxy.stop_taking_requests()
            if proxy.under_way:
                note(f"Waiting for {plural(proxy.under_way, 'request')}. Press Ctrl-C to stop at once.")
            while proxy.under_way and not stop.is_set():
                await asyncio.sleep(0.05)

    _allow_many_connections()
    proxy = Proxy(upstreams, token)
    asyncio.run(until_stopped())
