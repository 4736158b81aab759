"""Requests that were made at dearer rates than they might have been."""

from collections import defaultdict

from tokenbook.pricing import Prices
from tokenbook.pricing.regions import split_tier
from tokenbook.reports.advice.threads import Finding, Thread, Turn
from tokenbook.usage.spelling import plural

_QUICK_TIERS = ("fast", "priority")
# For someone who uses nothing cheaper than their costliest model.
_SMALLER = {"anthropic": "claude-sonnet-4-6", "openai": "gpt-5-mini", "google": "gemini-2.5-flash"}


def quick_tiers(threads: list[Thread], prices: Prices) -> Finding:
    finding = Finding(
        "fast_tier", "Switch fast mode or the priority tier off while you are not waiting for it."
    )
    for thread in threads:
        for turn in thread.turns:
            if turn.seen.tier.startswith(_QUICK_TIERS):
                standard = turn.rates_for(prices, tier=split_tier(turn.seen.tier)[1])
                finding.add(thread, turn.cost() - turn.cost(standard), turn)
    finding.evidence = f"{plural(finding.requests, 'request')} paid for the same model to answer sooner."
    return finding


def costly_subagents(threads: list[Thread], prices: Prices) -> Finding:
    finding = Finding(
        "subagent_model", "Try a cheaper model for subagents that only search or read, and check their work."
    )
    latest: dict[tuple[str, str], dict[str, Turn]] = defaultdict(dict)  # By source and provider, then model.
    for thread in threads:
        for turn in thread.turns:
            latest[thread.session[0], turn.seen.provider][turn.seen.model] = turn
    steps = {user: _step_down(models, user[1], prices) for user, models in latest.items()}
    changes = set()
    for thread in threads:
        for turn in thread.turns if thread.subagent else ():
            costliest, cheaper = steps[thread.session[0], turn.seen.provider]
            if turn.seen.model in costliest:
                standard, other = (turn.rates_for(prices, model=model, tier="") for model in ("", cheaper))
                if (saving := turn.cost(standard) - turn.cost(other)) > 0:
                    finding.add(thread, saving, turn)
                    changes.add(f"{turn.seen.model} (priced here as {cheaper})")
    finding.evidence = (
        f"Subagents made {plural(finding.requests, 'request')} on {', '.join(sorted(changes))}."
        " The logs cannot tell whether that would do as well."
    )
    return finding


def _step_down(models: dict[str, Turn], provider: str, prices: Prices) -> tuple[set[str], str]:
    """The models with the highest rate for output, and the next one down."""
    rates = {
        model: turn.rates_for(prices, tier="", without=turn.prompt).output for model, turn in models.items()
    }
    costliest = {model for model, rate in rates.items() if rate == max(rates.values())}
    cheaper = sorted((rate, model) for model, rate in rates.items() if model not in costliest)
    return costliest, cheaper[-1][1] if cheaper else _SMALLER.get(provider, "")
