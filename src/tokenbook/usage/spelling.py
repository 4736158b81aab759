"""Help for a name that was typed wrong."""

from collections.abc import Iterable


def did_you_mean(typed: str, known: Iterable[str]) -> str:
    """A sentence with a leading space, or "" if nothing is near."""
    from difflib import SequenceMatcher

    def likeness(name: str) -> float:
        # People leave out a table's name, a model's maker or its date, so a name's words count too.
        words = name.replace(".", "-").replace("/", "-").split("-")
        whole, *parts = (
            SequenceMatcher(None, typed.lower(), text.lower()).ratio() for text in (name, *words)
        )
        return max(whole, 0.9 * max(parts))

    scores = {name: likeness(name) for name in sorted(known) if name}
    enough = max(0.62, max(scores.values(), default=0) - 0.05)
    near = sorted((name for name in scores if scores[name] >= enough), key=lambda name: -scores[name])
    return f" Did you mean {' or '.join(near[:3])}?" if near else ""
