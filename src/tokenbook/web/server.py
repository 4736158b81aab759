"""Serves the dashboard, read-only, to whoever holds its address."""

import re
import secrets
from collections.abc import Callable, Iterable
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import parse_qsl
from wsgiref.types import StartResponse, WSGIEnvironment

from tokenbook.usage.errors import TokenbookError
from tokenbook.web.address import Address, Token
from tokenbook.web.follower import Follower
from tokenbook.web.page import Page

_HEADERS = [
    ("Cache-Control", "no-store"),
    ("Cross-Origin-Opener-Policy", "same-origin"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Referrer-Policy", "no-referrer"),
    ("X-Content-Type-Options", "nosniff"),
]


class Reply(NamedTuple):
    status: HTTPStatus
    type: str
    body: bytes


def _json(text: str) -> Reply:
    return Reply(HTTPStatus.OK, "application/json", text.encode())


def _refusal(status: HTTPStatus, reason: str) -> Reply:
    return Reply(status, "text/plain", f"{reason}\n".encode(errors="replace"))


class Site:
    """A WSGI application. The token stays in the URL: a cookie would also go to other users' ports."""

    def __init__(self, follower: Follower, address: Address, token: Token) -> None:
        self.on_visit: Callable[[], None] = lambda: None
        self._follower, self._address, self._token = follower, address, token
        self._page = Page(served=True)

    def __call__(self, request: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        status, type, body = self._reply(request)
        headers = [
            ("Content-Type", f"{type}; charset=utf-8"),
            ("Content-Length", str(len(body))),
            ("Content-Security-Policy", f"{self._page.policy}; frame-ancestors 'none'"),
            ("Allow", "GET"),
        ]
        start_response(f"{status.value} {status.phrase}", [*headers, *_HEADERS])
        return [] if request["REQUEST_METHOD"] == "HEAD" else [body]

    def _reply(self, request: WSGIEnvironment) -> Reply:
        query = dict(parse_qsl(request.get("QUERY_STRING", "")))
        if not self._address.answers_to(request.get("HTTP_HOST", "")):
            return _refusal(
                HTTPStatus.FORBIDDEN, "The dashboard answers to this host name only if --allow-host names it."
            )
        if not secrets.compare_digest(query.get("token", "").encode(), self._token.current().encode()):
            return _refusal(
                HTTPStatus.FORBIDDEN, "Open the whole address that `tokenbook dashboard` printed."
            )
        if request["REQUEST_METHOD"] != "GET":
            return _refusal(HTTPStatus.METHOD_NOT_ALLOWED, "The dashboard is read-only.")
        try:
            # A proxy may or may not take its own prefix off the path.
            return self._answer(request["PATH_INFO"].rpartition("/")[2], query)
        except TokenbookError as error:
            return _refusal(HTTPStatus.UNPROCESSABLE_ENTITY, str(error))

    def _answer(self, name: str, query: dict[str, str]) -> Reply:
        match name, query:
            case "", _:
                self.on_visit()
                return Reply(HTTPStatus.OK, "text/html", self._page.holding(self._follower.first_paint()))
            case "changes", {"after": after} if re.fullmatch("[0-9]{1,18}", after):
                return _json(self._follower.changes(int(after)))
            case _ if answer := self._follower.answer(name, query):
                return _json(answer)
        return _refusal(HTTPStatus.NOT_FOUND, "There is no such page.")
