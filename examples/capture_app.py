"""An application that records its model calls. It needs `pip install openai`, and no key or network.

    python examples/capture_app.py
    tokenbook calls

The calls are made up, so set TOKENBOOK_CAPTURE_URL to a scratch file to keep them out of your own reports.
"""

import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import openai

import tokenbook


def main(base_url: str) -> None:
    began = datetime.now(UTC)
    recorder = tokenbook.Recorder()
    client = recorder.instrument(openai.OpenAI(base_url=base_url, api_key="unused"))
    question = [{"role": "user", "content": "Why write first?"}]

    with recorder.context():
        answer = client.chat.completions.create(model="gpt-5", messages=question)
        print(answer.choices[0].message.content)
        for chunk in client.chat.completions.create(model="gpt-5-mini", messages=question, stream=True):
            print(chunk.choices[0].delta.content)

    # Any other client: say how to send, and where the response keeps its counters.
    recorder.capture(
        lambda: {"text": "Noted.", "tokens_in": 900, "tokens_out": 40},
        metrics=lambda reply: {"input": reply["tokens_in"], "output": reply["tokens_out"]},
        provider="xai",
        model="grok-4",
        operation="chat",
    )

    totals = recorder.report(began)["totals"]
    print(f"{totals['events']} calls, {totals['total']:,} tokens, about ${totals['cost_usd']:.4f}")


class StandIn(BaseHTTPRequestHandler):
    """Answers like OpenAI. With a real key, drop this and `base_url`."""

    def do_POST(self) -> None:
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        text = {"role": "assistant", "content": "Because a process can die at any moment."}
        choices = [{"index": 0, "message": text, "delta": text, "finish_reason": "stop"}]
        usage = {"prompt_tokens": 12_000, "completion_tokens": 800}
        body = json.dumps({"model": asked["model"], "choices": choices, "usage": usage})
        self.send_response(200)
        self.send_header("content-type", "text/event-stream" if asked.get("stream") else "application/json")
        self.end_headers()
        self.wfile.write((f"data: {body}\n\ndata: [DONE]\n\n" if asked.get("stream") else body).encode())

    def log_message(self, *_: object) -> None:
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), StandIn)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    main(f"http://127.0.0.1:{server.server_port}/v1")
