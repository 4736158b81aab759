import msgspec
import pytest

from tokenbook.sources.anthropic_usage import Refusal, Usage, charges


def step(kind, model, input, output, **more):
    return {"type": kind, "model": model, "input_tokens": input, "output_tokens": output, **more}


def billed(*steps, output=50, refusal=None, handovers=(), **more):
    usage = msgspec.convert({"input_tokens": 7, "output_tokens": output, "iterations": steps, **more}, Usage)
    return charges(usage, "asked", refusal, [Refusal(category) for category in handovers])


def inputs(found):
    return [(charge.model, charge.usage.input_tokens) for charge in found]


def test_the_turns_of_a_tool_loop_are_inside_the_top_level():
    assert inputs(billed(step("message", None, 3, 20), step("message", None, 4, 30))) == [("asked", 7)]


def test_each_declined_attempt_is_billed_by_its_own_output_and_category():
    found = billed(
        step("message", "asked", 100, 40),
        step("message", "asked", 101, 0),
        step("message", "second", 200, 0),
        step("message", "third", 300, 0),
        step("message", "last", 3, 20),
        step("fallback_message", "last", 4, 30),
        handovers=["cyber", "cyber", "bio"],
    )
    assert inputs(found) == [("last", 7), ("asked", 100), ("asked", 101), ("third", 300)]


def test_the_answer_does_not_keep_the_first_attempts_cache_lifetimes():
    answer = step("fallback_message", "last", 7, 50, cache_creation={"ephemeral_1h_input_tokens": 0})
    [charge] = billed(answer, cache_creation={"ephemeral_1h_input_tokens": 900})
    assert (charge.model, charge.usage.cache_creation.ephemeral_1h_input_tokens) == ("last", 0)


@pytest.mark.parametrize(
    ("category", "output", "count"),
    [(None, 0, 0), ("cyber", 1, 0), ("cyber", 30, 1), ("bio", 0, 1), ("reasoning_extraction", 0, 1)],
)
def test_a_refusal_before_any_output_is_billed_only_in_some_categories(category, output, count):
    assert len(billed(output=output, refusal=Refusal(category))) == count


def test_advisors_and_compactions_are_billed_apart_in_the_same_region():
    found = billed(
        step("compaction", None, 500, 9),
        step("advisor_message", "wise", 80, 9),
        speed="fast",
        inference_geo="us",
    )
    assert [(each.step, each.model, each.usage.tier, each.usage.region) for each in found] == [
        (None, "asked", "fast", "us"),
        (0, "asked", "fast", "us"),
        (1, "wise", None, "us"),
    ]
