"""A model provider on loopback, which answers with what a test has queued."""

import json
import threading
import zlib
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

CUT = object()  # In a reply's parts: drop the connection here. A threading.Event there is waited for.
PROMPT = "canary-prompt"
REPLY = "canary-reply\u2028é"
KEY = "canary-key-0123456789"


class Reply(NamedTuple):
    parts: list
    content_type: str = "application/json"
    status: int = 200
    gzip: bool = False
    hold: threading.Event | None = None  # Waited for before anything is sent.


class Request(NamedTuple):
    method: str
    path: str
    body: bytes


def body(value, **options):
    return Reply([json.dumps(value).encode()], **options)


def event(value, end="\n"):
    if not isinstance(value, dict | str):
        return value
    name = f"event: {value['type']}{end}" if isinstance(value, dict) and "type" in value else ""
    data = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return f"{name}data: {data}{end}{end}".encode()


def events(*values, end="\n", **options):
    return Reply([event(value, end) for value in values], "text/event-stream", **options)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(OSError):
            super().handle()

    def do_POST(self):
        server = self.server
        request = Request(self.command, self.path, self.rfile.read(int(self.headers["content-length"] or 0)))
        server.requests.append(request)
        reply = server.replies.popleft() if server.replies else server.usual(request)
        if reply.hold:
            reply.hold.wait(30)
        self.send_response(reply.status)
        headers = {"content-type": reply.content_type, "transfer-encoding": "chunked", "retry-after-ms": "1"}
        for name, value in (headers | ({"content-encoding": "gzip"} if reply.gzip else {})).items():
            self.send_header(name, value)
        self.end_headers()
        packer = zlib.compressobj(wbits=31)
        for part in reply.parts:
            if part is CUT:
                self.close_connection = True
                return
            if isinstance(part, threading.Event):
                part.wait(30)
            else:
                self._chunk(packer.compress(part) + packer.flush(zlib.Z_SYNC_FLUSH) if reply.gzip else part)
        if reply.gzip:
            self._chunk(packer.flush())
        self._chunk(b"")

    do_GET = do_POST

    def _chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))


class Provider(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.replies = deque()
        self.usual = lambda request: body({"error": {"message": "nothing was queued"}}, status=418)

    def will(self, *replies):
        self.replies.extend(replies)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
