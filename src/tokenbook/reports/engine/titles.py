"""Sessions' titles, for what is shown now. Whatever is saved or sent must not ask for them."""

from collections.abc import Collection
from contextlib import suppress

from tokenbook.reports.engine.books import Books
from tokenbook.sources.source import Source

LONGEST = 200  # In characters. Some agents use the whole first prompt.


def titles(books: Books, sessions: Collection[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """By source and session id, for those whose log is on this disk and gives one. Untrusted text."""
    if (ledger := books.ledger) is None or not sessions:
        return {}
    sources = {source.name: source for source in ledger.scope.sources if source.title}
    found = {}
    for (name, id), logs in ledger.logs_of([key for key in sessions if key[0] in sources]).items():
        if title := next(filter(None, (_title(sources[name], log, id) for log in logs)), ""):
            found[name, id] = title
    return found


def _title(source: Source, log: str, session: str) -> str:
    with suppress(Exception):  # No total depends on it, and the function may be a third party's.
        if isinstance(title := source.title_in(log, session), str):
            line = " ".join(title[: 10 * LONGEST].split()).encode(errors="replace").decode()
            return line if len(line) <= LONGEST else f"{line[: LONGEST - 1]}…"
    return ""
