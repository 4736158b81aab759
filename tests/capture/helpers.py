import httpx2
import pytest

on_both = pytest.mark.parametrize("location", ["sqlite", "postgres"], indirect=True)
on_postgres = pytest.mark.parametrize("location", ["postgres"], indirect=True)


def record(recorder, metrics=None, model="gpt-5", provider="openai", operation="chat"):
    """One call that succeeds with these metrics."""
    return recorder.capture(
        lambda: "reply", metrics=lambda _: metrics, provider=provider, model=model, operation=operation
    )


def answered(recorder, url, reply, **asked):
    """Nothing is sent: the transport answers by itself."""
    response = reply if isinstance(reply, httpx2.Response) else httpx2.Response(200, json=reply)
    client = recorder.instrument(httpx2.Client(transport=httpx2.MockTransport(lambda _: response)))
    return client.post(url, json=asked)
