"""What the rates per token leave out: pictures, video, sound, dearer kinds of token and windows."""

from collections.abc import Mapping
from decimal import Decimal
from typing import NamedTuple, Protocol

from tokenbook.pricing.names import ModelName, key
from tokenbook.pricing.prices import Prices
from tokenbook.pricing.regions import split_tier
from tokenbook.usage.money import from_dollars
from tokenbook.usage.query import HOUR_MS


class Listing(NamedTuple):
    provider: str
    model: str
    unit: str  # "image" or "second".
    dollars: Mapping[str, str]  # By resolution. "" is the default one, and "*" is any.


def _listed(provider: str, unit: str, dollars: Mapping[str, str], *models: str) -> dict[str, Listing]:
    return {key(model): Listing(provider, model, unit, dollars) for model in models}


def _veo(dollars: Mapping[str, str], *lines: str) -> dict[str, Listing]:
    models = (f"veo-{line}-generate-{release}" for line in lines for release in ("preview", "001"))
    return _listed("google", "second", {"": dollars["720p"], **dollars}, *models)


def _grok_video(dollars: Mapping[str, str], model: str) -> dict[str, Listing]:
    return _listed("xai", "second", {"": dollars["480p"], **dollars}, model)


# genai-prices has none of these. Video and Grok figures are those of LiteLLM 1.115.1's table (MIT licence).
LISTINGS = {
    **_veo({"720p": "0.40", "1080p": "0.40", "4k": "0.60"}, "3.1", "3.0"),
    **_veo({"720p": "0.10", "1080p": "0.12", "4k": "0.30"}, "3.1-fast", "3.0-fast"),
    **_veo({"720p": "0.05", "1080p": "0.08"}, "3.1-lite"),
    **_veo({"720p": "0.50"}, "2.0"),
    **_grok_video({"480p": "0.05", "720p": "0.07"}, "grok-imagine-video"),
    **_grok_video({"480p": "0.08", "720p": "0.14", "1080p": "0.25"}, "grok-imagine-video-1.5"),
    **_grok_video({"480p": "0.02", "720p": "0.03", "1080p": "0.14"}, "grok-imagine-video-1.5-lite"),
    **_listed("openai", "second", {"*": "0.10"}, "sora-2"),
    **_listed("openai", "second", dict.fromkeys(("", "720x1280", "1280x720"), "0.30"), "sora-2-pro"),
    **_listed("xai", "image", {"*": "0.02"}, "grok-imagine-image"),
    **_listed(
        "xai", "image", {"": "0.04", "1k": "0.04", "2k": "0.06"},
        "grok-imagine-image-quality", "grok-imagine-image-pro",
    ),
    **_listed("google", "image", {"*": "0.02"}, "imagen-4.0-fast-generate-001"),
    **_listed("google", "image", {"*": "0.04"}, "imagen-4.0-generate-001"),
    **_listed("google", "image", {"*": "0.06"}, "imagen-4.0-ultra-generate-001"),
}  # fmt: skip

# A kind of token: the name of its price, and of the price that it was already charged at.
_DEARER = {
    "input_audio": ("input_audio_mtok", "input_mtok"),
    "input_image": ("input_image_mtok", "input_mtok"),
    "cache_read_audio": ("cache_audio_read_mtok", "cache_read_mtok"),
    "output_audio": ("output_audio_mtok", "output_mtok"),
    "output_image": ("output_image_mtok", "output_mtok"),
}
# What OpenAI takes of the standard rates for a background request with this completion window.
_WINDOWS = {"2h": Decimal("0.7"), "8h": Decimal("0.6")}


class Usage(Protocol):
    """Also has a counter for each key of _DEARER."""

    @property
    def model(self) -> str: ...
    @property
    def tier(self) -> str: ...
    @property
    def variant(self) -> str: ...
    @property
    def images(self) -> int: ...
    @property
    def milliseconds(self) -> int: ...
    @property
    def characters(self) -> int: ...
    @property
    def cache_write_12h(self) -> int: ...


def _listing_for(model: str) -> Listing | None:
    return next((LISTINGS[form] for form in ModelName(model).forms if form in LISTINGS), None)


def needs_adjusting(usage: Usage) -> bool:
    others = usage.cache_write_12h or usage.variant in _WINDOWS
    return bool(others or any(getattr(usage, kind) for kind in _DEARER))


def adjusted(usage: Usage, units: Mapping[str, Decimal], token_cost: int) -> int:
    """Picodollars. `units` is `Prices.unit_prices`, and `token_cost` is what `Prices.charge` gave."""
    per_million = sum(
        getattr(usage, kind) * (units[own] - units.get(wider, units["input_mtok"]))
        for kind, (own, wider) in _DEARER.items()
        if own in units
    )
    # OpenAI charges twice the usual write rate for a cache that lasts 12 hours.
    per_million += usage.cache_write_12h * units.get("cache_write_mtok", Decimal())
    cost = token_cost + round(per_million * 10**6)
    service, _ = split_tier(usage.tier)
    return cost if service else round(cost * _WINDOWS.get(usage.variant, 1))


def media_cost(usage: Usage, units: Mapping[str, Decimal]) -> int | None:
    """Picodollars, for a model that is not priced by the token. None is unpriced."""
    if usage.milliseconds and (hourly := units.get("audio_hours") or units.get("input_audio_hours")):
        return usage.milliseconds * from_dollars(hourly) // HOUR_MS
    if usage.characters and "input_mchars" in units:
        return usage.characters * from_dollars(units["input_mchars"]) // 10**6
    if found := _listing_for(usage.model):
        _, _, unit, dollars = found
        if price := dollars.get(usage.variant.lower(), dollars.get("*")):
            thousandths = usage.images * 1000 if unit == "image" else usage.milliseconds
            return thousandths * from_dollars(price) // 1000 or None
    return None


def public_name(prices: Prices, model: str, provider: str) -> tuple[str, str] | None:
    """The provider and model as a published price list names them. A private name finds nothing."""
    if entry := prices.schedule(model, provider).entry:
        seller, _, listed = entry.partition("/")
        return seller, listed
    return (found.provider, found.model) if (found := _listing_for(model)) else None
