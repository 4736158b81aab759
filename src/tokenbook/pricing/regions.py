"""Which models cost a tenth more when they must run in one region."""

from datetime import date

from tokenbook.pricing.rules import midnight

REGIONS = ("us", "eu", "regional")
SURCHARGE = 1.1
GEMINI_SINCE = midnight(date(2026, 7, 1))


def split_tier(tier: str) -> tuple[str, str]:
    """`fast+us` is the tier `fast` in the region `us`."""
    service, _, region = tier.rpartition("+")
    return (service, region) if region in REGIONS else (tier, "")


def _version(model: str) -> tuple[int, ...]:
    """(4, 6) for `claude-opus-4-6`, and (5, 4) for `gpt-5.4-mini`."""
    undated = model.replace(".", "-").partition("-20")[0]
    return tuple(int(word) for word in undated.split("-") if word.isdigit() and len(word) < 3)


def costs_more(entry: str, region: str, at: int) -> bool:
    """Each provider spares its older models. Bedrock's regions have entries of their own."""
    seller, _, model = entry.partition("/")
    version = _version(model)
    if seller == "openai":
        return model.startswith("gpt-") and version >= (5, 4)
    if seller not in ("anthropic", "google", "vertex"):
        return False
    if model.startswith("claude-"):
        return not version or version >= ((4, 5) if region == "regional" else (4, 6))
    is_released = model.startswith("gemini-") and "preview" not in model
    return is_released and version >= (3,) and at >= GEMINI_SINCE
