"""What the price table holds beyond genai-prices: what its format cannot say, and what it lacks."""

from datetime import date

from tokenbook.pricing import litellm
from tokenbook.pricing.names import VERTEX, ModelName, key
from tokenbook.pricing.rules import SEARCH_FEE, Rule, in_proportion, midnight, times
from tokenbook.pricing.table import Entry, Limits, Table, parse_entry
from tokenbook.usage.query import HOUR_MS

# From this day the Gemini API answers, and bills, with newer models. Vertex does not.
_REROUTED = dict.fromkeys(("gemini-2.5-flash", "gemini-2.5-pro"), midnight(date(2026, 12, 1)))
_ON_VERTEX = {
    "gemini-2.0-flash": "cache_read_mtok=0.0375 input_audio_mtok=1 input_mtok=0.15 output_mtok=0.6",
}
# Other makers' models, which get this seller's price only if it is the logged provider.
_HOSTED = {"alibaba": ("deepseek", "glm", "kimi"), "google": ("claude",), "mistral": ("glm", "zai")}
_DEEPSEEK_V4_PEAK = (HOUR_MS, 4 * HOUR_MS)
_DEEPSEEK_WEEKENDS_OFF = midnight(date(2026, 8, 23))


def _with_dated_peaks(rules: list[Rule]) -> list[Rule]:
    """A peak rate is twice the off-peak one of its day. genai-prices has only the latest, undated."""
    peaks = [rule for rule in rules if rule.hours]
    plain = [rule for rule in rules if not rule.hours]
    periods = [rule for rule in plain if not rule.tier]
    # Where the price has changed, peak hours came with the first change.
    return plain + [
        Rule(
            peak.prices if period is periods[-1] else {n: times(s, 2) for n, s in period.prices.items()},
            start=period.start,
            hours=peak.hours,
            weekdays_from=_DEEPSEEK_WEEKENDS_OFF,
        )
        for period in periods[1:] or periods
        for peak in peaks
    ]


def _filled(ours: Entry, theirs: Entry) -> Entry:
    """Tiers and fees are taken only if both lists agree on the standard price of some period."""
    limits = Limits(
        *(max(filter(None, both), default=None) for both in zip(ours.limits, theirs.limits, strict=True))
    )
    if not theirs.rules:
        return Entry(limits, ours.rules)
    standard, *tiers = theirs.rules
    periods = [rule for rule in ours.rules if not rule.tier]

    def agrees(period: Rule) -> bool:
        names = ("input_mtok", "output_mtok")
        return all(period.prices.get(name, [])[:1] == standard.prices[name][:1] for name in names)

    if not any(map(agrees, periods)):
        return Entry(limits, ours.rules)
    if SEARCH_FEE in standard.prices and not any(SEARCH_FEE in period.prices for period in periods):
        for period in periods:
            period.prices[SEARCH_FEE] = standard.prices[SEARCH_FEE]
    listed = {rule.tier for rule in ours.rules}
    added = [
        Rule(in_proportion(tier.prices, standard.prices, period.prices), tier.tier, period.start)
        for tier in tiers
        if tier.tier not in listed
        for period in periods
    ]
    return Entry(limits, ours.rules + added)


def _on_vertex(model: str, entry: Entry) -> list[Rule]:
    if model in _REROUTED:
        return [rule for rule in entry.rules if (rule.start or 0) < _REROUTED[model]]
    own = parse_entry([",", _ON_VERTEX[model]]).rules[0]
    return [Rule(entry.rules[0].prices | own.prices)]


def amend(entries: dict[str, Entry], names: dict[str, list[str]], plain: Table) -> None:
    """`plain` is the table of these entries and names: each name has its maker, then its entries."""
    for name, entry in entries.items():
        if name.startswith("deepseek/") and any(rule.hours == _DEEPSEEK_V4_PEAK for rule in entry.rules):
            entries[name] = entry._replace(rules=_with_dated_peaks(entry.rules))
    for name, theirs in litellm.extracted():
        seller, _, model = name.partition("/")
        found = plain.match(ModelName(model), seller)
        if found.startswith(f"{seller}/"):
            entries[found] = _filled(entries[found], theirs)
        elif theirs.rules and "@" not in model:
            entries[name] = theirs
            fields = names.setdefault(key(model), [""])
            fields.append(name)
            if not fields[0] and not model.startswith(_HOSTED.get(seller, ())):
                fields[0] = seller
    for model in (*_REROUTED, *_ON_VERTEX):
        if shared := entries.get(f"google/{model}"):
            entries[f"{VERTEX}/{model}"] = shared._replace(rules=_on_vertex(model, shared))
            for fields in names.values():
                if f"google/{model}" in fields:
                    fields.append(f"{VERTEX}/{model}")
