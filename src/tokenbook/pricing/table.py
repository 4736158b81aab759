"""The price table: sorted lines of text, searched in place so that a run parses only those it needs.

    # credit
    # format=2 <tab> date=... <tab> source=... <tab> bands=... <tab> providers=... <tab> crc=...
    =provider/model <tab> limits <tab> rule ...     an entry
    name <tab> maker <tab> provider/model ...       a name: its maker (or nothing) and its entries

Limits are `context window,largest output`, either of which may be empty. A rule is words such as
`tier=flex from=2026-10-12 weekdays_from=2026-08-23 hours=01:00-04:00 input_mtok=2.5,272000:5`.
"""

import os
from datetime import date
from typing import NamedTuple

from tokenbook.pricing.names import VERTEX, ModelName, is_vertex, provider_id
from tokenbook.pricing.rules import Rule, Steps, clock, day_of, midnight
from tokenbook.usage.folders import data_folder
from tokenbook.usage.query import MINUTE_MS

FORMAT = "2"
SHIPPED = os.path.join(os.path.dirname(__file__), "table.tsv")


def updated_path() -> str:
    return os.path.join(data_folder(), "prices.tsv")


def _steps(text: str) -> Steps:
    base, *higher = text.split(",")
    return [(0, base), *((int(above), dollars) for above, dollars in (step.split(":") for step in higher))]


def _rule(text: str) -> Rule:
    words = dict(word.split("=") for word in text.split())
    tier, hours = (words.pop(name, "") for name in ("tier", "hours"))
    start, weekdays_from = (
        midnight(date.fromisoformat(words.pop(name))) if name in words else None
        for name in ("from", "weekdays_from")
    )
    return Rule(
        {name: _steps(steps) for name, steps in words.items()},
        tier,
        start,
        tuple((int(edge[:2]) * 60 + int(edge[3:])) * MINUTE_MS for edge in hours.split("-") if edge),
        weekdays_from,
    )


def _rule_text(rule: Rule) -> str:
    words = {
        "tier": rule.tier,
        "from": rule.start and day_of(rule.start),
        "weekdays_from": rule.weekdays_from and day_of(rule.weekdays_from),
        "hours": "-".join(map(clock, rule.hours)),
    }
    for name, ((_, base), *higher) in sorted(rule.prices.items()):
        words[name] = ",".join([base, *(f"{above}:{dollars}" for above, dollars in higher)])
    return " ".join(f"{name}={value}" for name, value in words.items() if value)


class Limits(NamedTuple):
    """In tokens. None is not known."""

    context_window: int | None
    largest_output: int | None


class Entry(NamedTuple):
    limits: Limits
    rules: list[Rule]

    def fields(self) -> list[str]:
        return [",".join(str(limit or "") for limit in self.limits), *map(_rule_text, self.rules)]


def parse_entry(fields: list[str]) -> Entry:
    limits = Limits(*(int(limit) if limit else None for limit in fields[0].split(",")))
    return Entry(limits, [_rule(text) for text in fields[1:]])


class Table:
    def __init__(self, content: bytes, path: str = "") -> None:
        self.path = path
        self._content = content
        heading = content.index(b"\n") + 1
        self._first = content.index(b"\n", heading) + 1
        self._facts = dict(
            fact.split("=") for fact in content[heading + 2 : self._first - 1].decode().split("\t")
        )
        self.date = date.fromisoformat(self._facts["date"])
        self.source = self._facts["source"]
        self.bands = [int(band) for band in self._facts["bands"].split()]
        self.providers = set(self._facts["providers"].split())

    @classmethod
    def read(cls, path: str) -> "Table":
        with open(path, "rb") as file:
            return cls(file.read(), path)

    @classmethod
    def newest(cls) -> "Table":
        """What `prices update` stored, unless it is damaged or this release ships later figures."""
        shipped = cls.read(SHIPPED)
        try:
            updated = cls.read(updated_path())
            return updated if updated.date >= shipped.date and updated._is_intact() else shipped
        except (OSError, ValueError, KeyError):
            return shipped

    def _is_intact(self) -> bool:
        from binascii import crc32

        body = memoryview(self._content)[self._first :]
        return self._facts["format"] == FORMAT and self._facts["crc"] == str(crc32(body))

    def _fields(self, key: str) -> list[str]:
        """A binary search for the line that starts with this key."""
        content, wanted = self._content, key.encode(errors="replace")
        low, high = self._first, len(content)
        while low < high:
            start = content.rfind(b"\n", 0, (low + high) // 2) + 1
            tab, end = content.find(b"\t", start), content.find(b"\n", start)
            found = content[start:tab]
            if found == wanted:
                return content[tab + 1 : end].decode().split("\t")
            low, high = (end + 1, high) if found < wanted else (low, start)
        return []

    def entries(self) -> list[str]:
        lines = self._content.decode().split("\n")
        return [line[1:].partition("\t")[0] for line in lines if line.startswith("=")]

    def entry(self, name: str) -> Entry:
        return parse_entry(self._fields("=" + name) or [","])

    def match(self, name: ModelName, provider: str) -> str:
        """The entry of whoever billed for the model, else that of its maker, else ""."""
        listings = [
            (form, fields[0], {entry.partition("/")[0]: entry for entry in fields[1:]})
            for form in name.forms + name.families
            if not form.startswith("=") and (fields := self._fields(form))
        ]
        billers = [
            VERTEX if name.platform == "google" or any(map(is_vertex, (provider, *name.prefixes))) else "",
            name.platform,
            provider_id(provider, self.providers),
            *(maker for form, maker, _ in listings if "/" in form),  # @cf/openai/... is Cloudflare's.
            *(provider_id(prefix, self.providers) for prefix in name.prefixes),
            *(maker for _, maker, _ in listings),
        ]
        for biller in billers:
            for _, _, entries in listings:
                if biller in entries:
                    return entries[biller]
        # `vendor/model` is OpenRouter's way to name a model, and some makers have no list of their own.
        routed = (entries.get("openrouter") for form, _, entries in listings if "/" in form)
        return next(filter(None, routed), "")
