"""A model provider on loopback that gives each request its own usage, and keeps the bill."""

import gzip
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from rig.wire import APIS, Call, Json, Step, anthropic, chat


def example(schema: Json) -> Any:
    """The simplest value that fits a JSON schema."""
    if "enum" in schema:
        return schema["enum"][0]
    kind = str(schema.get("type", "string")).lower()
    if kind == "object":
        return {name: example(part) for name, part in schema.get("properties", {}).items()}
    return {"array": [], "boolean": False, "integer": 1, "number": 1}.get(kind, "ok")


def default_text(body: Any) -> str:
    """JSON if the request asks for it. Each API keeps the schema under a key of its own."""
    for key in ("output_config", "format", "text", "response_format", "json_schema", "generationConfig"):
        if isinstance(inner := body.get(key), dict) and (text := default_text(inner)) != "ok":
            return text
    schema = body.get("schema") or body.get("responseJsonSchema") or body.get("responseSchema")
    return json.dumps(example(schema)) if schema else "ok"


class Provider(ThreadingHTTPServer):
    """A request uses up the first of `steps` that fits it. With none, it gets "ok"."""

    def __init__(self, port: int, folder: Path) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.steps: list[Step] = []
        self.bill: list[Call] = []
        self._folder, self._lock = folder, threading.Lock()
        (folder / "requests").mkdir()

    @property
    def tokens(self) -> int:
        return sum(call.prompt + call.usage["output"] for call in self.bill)

    def charge(self, model: str, body: Json, text: str, writes_cache: bool) -> Call:
        offers_tools = bool(body.get("tools")) or '"additional_tools"' in text
        with self._lock:
            fits = (
                i for i, s in enumerate(self.steps) if (offers_tools or s.side) and re.search(s.when, text)
            )
            step = Step() if (index := next(fits, None)) is None else self.steps.pop(index)
            n = len(self.bill) + 1
            # No two requests share a count, so a search of the home shows where each one is logged.
            usage = {
                "input": 1000 + 11 * n,
                "cache_read": 5000 + 101 * n,
                "cache_write": 300 + 7 * n if writes_cache else 0,
                "output": 100 + 3 * n,
                "reasoning": 0 if writes_cache else 20 + n,
                **step.usage,
            }
            said = default_text(body) if step.text is None else step.text
            self.bill.append(call := Call(f"{time.time_ns():x}{n:04}", model, said, step, usage))
            tier = body.get("service_tier") or body.get("speed")
            with (self._folder / "bill.jsonl").open("a") as bill:
                print(
                    json.dumps({"n": n, "model": model, "tier": tier, **usage, "tool": step.tool}), file=bill
                )
        (self._folder / "requests" / f"{n}.json").write_text(text)
        return call


class _Handler(BaseHTTPRequestHandler):
    server: Provider

    def do_GET(self) -> None:
        # At 426, Codex gives up its WebSocket at once.
        self._send(426 if self.headers.get("upgrade") else 404, '{"error": {"message": "not served"}}')

    def do_POST(self) -> None:
        text, path = self._content().decode(), self.path.partition("?")[0]
        api = next((api for end, api in APIS.items() if path.lower().endswith(end)), None)
        if path.endswith(("count_tokens", "countTokens")):
            return self._send(200, '{"input_tokens": 100, "totalTokens": 100}')
        if api is None:
            return self.do_GET()
        body = json.loads(text)
        model = body.get("model") or path.rpartition("/")[2].partition(":")[0]
        whole, parts = api(self.server.charge(model, body, text, writes_cache=api is anthropic))
        if not (body.get("stream") or "stream" in path):
            return self._send(200, json.dumps(whole))
        stream = "".join(
            (f"event: {part['type']}\n" if "type" in part else "") + f"data: {json.dumps(part)}\n\n"
            for part in parts
        )
        return self._send(200, stream + ("data: [DONE]\n\n" if api is chat else ""), "text/event-stream")

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _content(self) -> bytes:
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.headers.get("transfer-encoding") == "chunked":
            while size := int(self.rfile.readline(), 16):
                raw += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        return gzip.decompress(raw) if self.headers.get("content-encoding") == "gzip" else raw

    def _send(self, status: int, text: str, kind: str = "application/json") -> None:
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(data := text.encode())))
        for name in ("request-id", "x-request-id"):
            self.send_header(name, f"req_{time.time_ns():x}")
        self.end_headers()
        self.wfile.write(data)
