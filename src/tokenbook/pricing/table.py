"""The price table: sorted lines of text, searched in place so that a run parses only those it needs.

    # credit
    # format=1 <tab> date=... <tab> source=... <tab> bands=... <tab> providers=... <tab> crc=...
    =provider/model <tab> rule <tab> rule ...       an entry
    name <tab> maker <tab> provider/model ...       a name: its maker (or nothing) and its entries

A rule is words such as `tier=flex from=2026-10-12 hours=01:00-04:00 input_mtok=2.5,272000:5`.
"""

import os
from datetime import date

from tokenbook.pricing.names import ModelName, provider_id
from tokenbook.pricing.rules import Rule, Steps, midnight
from tokenbook.usage.folders import data_folder
from tokenbook.usage.query import MINUTE_MS

FORMAT = "1"
SHIPPED = os.path.join(os.path.dirname(__file__), "table.tsv")


def updated_path() -> str:
    return os.path.join(data_folder(), "prices.tsv")


def _steps(text: str) -> Steps:
    base, *higher = text.split(",")
    return [(0, base), *((int(above), dollars) for above, dollars in (step.split(":") for step in higher))]


def _rule(text: str) -> Rule:
    words = dict(word.split("=") for word in text.split())
    tier, start, hours = (words.pop(name, "") for name in ("tier", "from", "hours"))
    return Rule(
        {name: _steps(steps) for name, steps in words.items()},
        tier,
        midnight(date.fromisoformat(start)) if start else None,
        tuple((int(clock[:2]) * 60 + int(clock[3:])) * MINUTE_MS for clock in hours.split("-") if clock),
    )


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

    def rules(self, entry: str) -> list[Rule]:
        return [_rule(text) for text in self._fields("=" + entry)]

    def match(self, name: ModelName, provider: str) -> str:
        """The entry of whoever billed for the model, else that of its maker, else ""."""
        listings = [
            (form, fields[0], {entry.partition("/")[0]: entry for entry in fields[1:]})
            for form in name.forms + name.families
            if not form.startswith("=") and (fields := self._fields(form))
        ]
        billers = [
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
