"""Where the dashboard listens, the names that it answers to, and the token that opens it."""

import os
import re
import secrets
import socket
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from tokenbook.usage.errors import TokenbookError, UsageError
from tokenbook.usage.folders import data_folder
from tokenbook.usage.loopback import is_loopback
from tokenbook.usage.whole_file import whole_file

USUAL_PORT = 8421
# In order, so that the address also stays the same where another program always has the first.
_PORTS = (*range(USUAL_PORT, USUAL_PORT + 10), 0)


class Address(NamedTuple):
    host: str
    port: int | None  # None is the usual one, and 0 any free one.
    allowed: frozenset[str]  # Host names that others reach it by.

    @classmethod
    def chosen(cls, listen: str | None, port: int | None, allowed: Sequence[str]) -> "Address":
        host, own_port = "127.0.0.1", None
        if listen is not None:
            host, own_port = _host_and_port(listen)
        if not host:
            raise UsageError(f"--listen takes an address of this machine, such as 0.0.0.0, not {listen!r}.")
        if port is None:
            port = own_port
        elif own_port not in (None, port):
            raise UsageError(f"--listen names port {own_port}, and --port {port}. Leave one out.")
        if not 0 <= (port or 0) < 2**16:
            raise UsageError(f"--port takes a number up to 65535, not {port}.")
        names = {_host_and_port(name)[0]: name for name in allowed}
        if "" in names:
            raise UsageError(
                f"--allow-host takes one whole name, such as usage.example.com, not {names['']!r}."
            )
        return cls(host, port, frozenset(names))

    @property
    def is_local(self) -> bool:
        return is_loopback(self.host)

    @property
    def is_shared(self) -> bool:
        return bool(self.allowed) or not self.is_local

    def answers_to(self, host_header: str) -> bool:
        """A web page can point a name of its own here, but not a number. Any port will do: ssh forwards."""
        name, _ = _host_and_port(host_header)
        return _ip(name) is not None or name in ("localhost", self.host, *self.allowed)

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        # A proxy, or whoever was given the address, would not follow to another port.
        usual = (USUAL_PORT,) if self.is_shared else _PORTS
        *first, last = usual if self.port is None else (self.port,)
        for port in first:
            with suppress(OSError):
                return socket.create_server((self.host, port), family=family)
        try:
            return socket.create_server((self.host, last), family=family)
        except OSError as error:
            cause = str(error.strerror).partition(" (while")[0]
            raise TokenbookError(
                f"Cannot listen on port {last} of {self.host}: {cause}. Change --port or --listen."
            ) from None

    def url(self, port: int, token: str) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://{f'[{host}]' if ':' in host else host}:{port}/?token={token}"


def _ip(text: str) -> IPv4Address | IPv6Address | None:
    with suppress(ValueError):
        return ip_address(text)
    return None


def _host_and_port(text: str) -> tuple[str, int | None]:
    """Of `host`, `host:port` or a URL, with the name as a browser sends it. It is empty if there is none."""
    if ip := _ip(text := text.strip()):
        return str(ip), None
    with suppress(ValueError):
        parts = urlsplit(text if "://" in text else f"//{text}")
        name = (parts.hostname or "").encode("idna").decode().removesuffix(".")
        if _ip(name) or re.fullmatch(r"[\w.-]+", name):
            return name, parts.port
    return "", None


class Token:
    """Lasts as long as the command, until it is told to `keep`."""

    def __init__(self) -> None:
        self._value = secrets.token_urlsafe(24)
        self._file: Path | None = None

    def keep(self, *, shared: bool, renew: bool) -> None:
        """A shared dashboard has its own token, so that it opens no private one. Raises OSError."""
        file = Path(data_folder(), "shared-dashboard-token" if shared else "dashboard-token")
        if renew or not file.exists():
            os.makedirs(file.parent, 0o700, exist_ok=True)
            with whole_file(str(file)) as draft:
                draft.write(f"{self._value}\n".encode())
        if not (stored := _read_token(file)):
            raise TokenbookError(f"{file} does not hold a token. Add --new-token to make one.")
        self._value, self._file = stored, file

    def current(self) -> str:
        """Read each time, so that a new token also ends the old one in a dashboard that is still running."""
        if self._file:
            with suppress(OSError):
                self._value = _read_token(self._file) or self._value
        return self._value


def _read_token(file: Path) -> str | None:
    text = file.read_text("utf-8-sig", "replace").strip()
    return text if re.fullmatch(r"[A-Za-z0-9_-]{32,256}", text) else None
