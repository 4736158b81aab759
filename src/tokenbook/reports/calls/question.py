"""What a `calls` report is asked to group by, and which labels it keeps."""

from collections.abc import Mapping, Sequence

from tokenbook.capture.labels import label_name, label_text
from tokenbook.reports.engine.selection import listed
from tokenbook.usage.errors import UsageError

FIELDS = ("kind", "provider", "model", "operation")
PUBLIC_FIELDS = ("kind", "provider", "model")


def grouping(by: str | Sequence[str], public: bool) -> tuple[str, ...]:
    names = tuple(name if name in FIELDS else label_name(name) for name in listed(by))
    if public and (private := [name for name in names if name not in PUBLIC_FIELDS]):
        raise UsageError(f"A public report shows no labels or operations, so it cannot be by {private[0]}.")
    return names


def label_filters(labels: Mapping[str, object]) -> dict[str, list[str]]:
    """For each label a value, or a list of them."""
    filters = {}
    for name, given in labels.items():
        values = map(label_text, given if isinstance(given, list | tuple | set | frozenset) else [given])
        texts = [value.strip() if isinstance(value, str) else "" for value in values]
        if not texts or not all(texts):
            raise UsageError(f"The label {name} needs a value to look for: text, a whole number or a UUID.")
        filters[name if name == "operation" else label_name(name)] = sorted(set(texts))
    return filters


def typed_labels(typed: Sequence[str]) -> dict[str, list[str]]:
    """From `customer=c1,c2` or `customer=c1,feature=search`. No value can hold a comma or `=`."""
    labels: dict[str, list[str]] = {}
    for text in typed:
        if "=" not in text.partition(",")[0]:
            raise UsageError(f"--label takes NAME=VALUE, such as customer=c42; not {text!r}.")
        for value in text.split(","):
            if "=" in value:
                name, _, value = value.partition("=")
            labels.setdefault(name.strip(), []).append(value)
    return labels
