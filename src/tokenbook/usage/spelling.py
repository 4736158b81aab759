"""Words for messages: plurals, and help for a name that was typed wrong."""

import re
from collections.abc import Iterable, Sequence

_NEAR = 0.62
_LONGEST = 200  # Comparing takes quadratic time.


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def did_you_mean(typed: str, known: Iterable[str], prefix: str = "", near: float = _NEAR) -> str:
    """A sentence with a leading space, or "" if nothing is near."""
    from difflib import SequenceMatcher

    matcher = SequenceMatcher(b=typed[:_LONGEST].lower())

    def ratio(text: str) -> float:
        matcher.set_seq1(text[:_LONGEST].lower())
        return matcher.ratio() if matcher.quick_ratio() >= near else 0

    # People leave out a table's name, a model's maker or its date, so a name's words count too.
    scores = {
        name: max(ratio(name), *(0.9 * ratio(word) for word in re.split("[-./]", name)))
        for name in known
        if name
    }
    enough = max(near, max(scores.values(), default=0) - 0.05)
    best = sorted((name for name in scores if scores[name] >= enough), key=lambda name: (-scores[name], name))
    return f" Did you mean {' or '.join(prefix + name for name in best[:3])}?" if best else ""
