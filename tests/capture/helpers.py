import pytest

on_both = pytest.mark.parametrize("location", ["sqlite", "postgres"], indirect=True)
on_postgres = pytest.mark.parametrize("location", ["postgres"], indirect=True)


def record(recorder, metrics=None, model="gpt-5", provider="openai", operation="chat"):
    """One call that succeeds with these metrics."""
    return recorder.capture(
        lambda: "reply", metrics=lambda _: metrics, provider=provider, model=model, operation=operation
    )
