"""Ways to add to a text and to take that out again. All else in the text stays as it is."""

import json
import re
import tomllib
from typing import Any, NamedTuple

from msgspec import Struct

from tokenbook.usage.errors import TokenbookError


class Edit(Struct, tag=True):
    """A whole file. `place` is a path, or the crontab."""

    place: str
    text: str

    def is_in(self, text: str) -> bool:
        return text == self.text

    def added_to(self, text: str) -> str:
        return self.text

    def taken_from(self, text: str, *, ends_line: bool) -> str:
        """`ends_line` says whether the text ended in a line end before the edit."""
        return ""

    def is_blank(self, text: str) -> bool:
        return not text.strip("\ufeff \t\r\n")


class Lines(Edit):
    """Lines at the end."""

    def is_in(self, text: str) -> bool:
        return bool(self._find(text))

    def added_to(self, text: str) -> str:
        lead = "" if self.is_blank(text) or text.endswith("\n") else "\n"
        return text + (lead + self.text).replace("\n", "\r\n" if "\r\n" in text else "\n")

    def taken_from(self, text: str, *, ends_line: bool) -> str:
        if not (found := self._find(text)):
            return text
        before, rest = text[: found.start()], text[found.end() :]
        return before + rest if rest or ends_line else re.sub(r"\r?\n\Z", "", before)

    def _find(self, text: str) -> re.Match[str] | None:
        lines = r"\r?\n".join(map(re.escape, self.text.split("\n")))
        return re.search(rf"(?m)(?:^|(?<=\ufeff)){lines}", text)


class AccountTable(Lines):
    """In config.toml. A key that the user has put under it would fall to the table above without it."""

    def is_in(self, text: str) -> bool:
        return super().is_in(text) and _accounts(self.text).items() <= _accounts(text).items()

    def added_to(self, text: str) -> str:
        if not self.is_in(added := super().added_to(text)):
            raise TokenbookError(f"{self.place} has its accounts in a form that cannot be added to.")
        return added


def _accounts(text: str) -> dict[str, Any]:
    try:
        return dict(tomllib.loads(text.removeprefix("\ufeff")).get("accounts", {}))
    except (ValueError, TypeError, RecursionError):
        return {}


class Member(Edit):
    """In a JSON object. It is found by its value, because Claude Code lays out its settings anew."""

    name: str

    def is_set(self, text: str) -> bool:
        return any(span.name == self.name for span in self._spans(text))

    def is_in(self, text: str) -> bool:
        return any(span[:2] == (self.name, json.loads(self.text)) for span in self._spans(text))

    def added_to(self, text: str) -> str:
        member = f"{json.dumps(self.name)}: {self.text}"
        if spans := self._spans(text):
            gap, end = text[text.index("{") + 1 : spans[0].start], spans[-1].end
            return f"{text[:end]},{gap}{member}{text[end:]}"
        return text.replace("{", "{" + member) if "{" in text else f"{text}{{\n  {member}\n}}\n"

    def taken_from(self, text: str, *, ends_line: bool) -> str:
        spans = self._spans(text)
        at = [span[:2] for span in spans].index((self.name, json.loads(self.text)))
        start, end = spans[at].start, spans[at].end
        if at:
            start = spans[at - 1].end
        elif spans[1:]:
            end = spans[1].start
        return text[:start] + text[end:]

    def is_blank(self, text: str) -> bool:
        return not self._spans(text)

    def _spans(self, text: str) -> list["_Span"]:
        if super().is_blank(text):
            return []
        try:
            if not isinstance(json.loads(text.removeprefix("\ufeff")), dict):
                raise ValueError("it is not an object")
        except (ValueError, RecursionError) as error:
            raise TokenbookError(f"{self.place} is not valid JSON: {error}.") from None
        spans, end, decode = [], 0, json.JSONDecoder().raw_decode
        while (start := text.find('"', end)) >= 0:
            name, end = decode(text, start)
            value, end = decode(text, len(text) - len(text[end:].lstrip(" \t\r\n:")))
            spans.append(_Span(name, value, start, end))
        return spans


class _Span(NamedTuple):
    name: str
    value: object
    start: int
    end: int


AnyEdit = Edit | Lines | AccountTable | Member
