"""What a push sends. It is remembered for each database, and only the user widens it."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from tokenbook.ledger.sharing.own import Own, digest
from tokenbook.usage.errors import UsageError
from tokenbook.usage.fields import DEFAULT_ACCOUNT
from tokenbook.usage.passwords import password_removed
from tokenbook.usage.project_patterns import is_path, matches
from tokenbook.usage.spelling import did_you_mean

_ANY_SOURCE = "*"
_LAST_URL = "push url"


class Wish(NamedTuple):
    """What was said on the command line."""

    url: str | None = None
    person: str | None = None
    machine: str | None = None
    accounts: Sequence[str] = ()
    exclude: Sequence[str] = ()  # Patterns of projects.
    include: Sequence[str] = ()  # Patterns to exclude no longer.


class Choice(NamedTuple):
    url: str
    accounts: dict[str, list[str]]  # By source.
    excluded: list[str]
    database: str = ""  # Its name, once it has been reached.

    def has(self, source: str, account: str) -> bool:
        return account in self.accounts.get(source, self.accounts[_ANY_SOURCE])

    def holds_back(self, path: str, repository: str) -> bool:
        if path.endswith("/") and any(map(is_path, self.excluded)):
            return True  # It came back from a bundle, which does not say where a project lay.
        return any(matches(pattern, path, repository) for pattern in self.excluded)


def choose(own: Own, wish: Wish) -> Choice:
    last_url = own.exchange.notes.recall(_LAST_URL)
    if not (url := (wish.url or "").strip() or last_url):
        raise UsageError("Name the database, the first time: tokenbook push URL --as NAME")
    before = _recall(own, url)
    last = before or (_recall(own, last_url) if last_url else None)
    if wish.accounts:
        accounts = {_ANY_SOURCE: _known(own, wish.accounts)}
    elif before:
        accounts = before.accounts
    else:
        named = {source: names for source, names in own.named_accounts.items() if names != [DEFAULT_ACCOUNT]}
        accounts = {_ANY_SOURCE: [DEFAULT_ACCOUNT]} | {
            source: names for source, names in named.items() if names
        }
        if last and last.accounts != accounts:  # It may be the same database, spelled another way.
            raise UsageError(
                "The last push went to another URL, with other accounts. Name these with --account."
            )
    excluded = last.excluded if last else []
    if unknown := [pattern for pattern in wish.include if pattern not in excluded]:
        raise UsageError(f"{unknown[0]} is not excluded. These are: {', '.join(excluded) or 'none'}.")
    excluded = sorted({*excluded, *wish.exclude}.difference(wish.include))
    return Choice(url, accounts, excluded, before.database if before else "")


def remember(own: Own, choice: Choice) -> None:
    stored = choice._replace(url=password_removed(choice.url))
    own.exchange.notes.remember(_note_for(choice.url), json.dumps(stored))
    own.exchange.notes.remember(_LAST_URL, stored.url)


def _recall(own: Own, url: str) -> Choice | None:
    stored = own.exchange.notes.recall(_note_for(url))
    return Choice(*json.loads(stored)) if stored else None


def _note_for(url: str) -> str:
    """The same whoever logs in, and whatever options do not name the database."""
    address, _, options = password_removed(url).partition("://")[2].partition("?")
    naming = sorted(option for option in options.split("&") if option.startswith(("host", "port", "dbname")))
    return f"push choice {digest(address.rpartition('@')[2], naming)}"


def _known(own: Own, typed: Sequence[str]) -> list[str]:
    known = {account.lower(): account for account in own.known_accounts}
    for name in typed:
        if name.lower() not in known:
            hint = (
                did_you_mean(name, known.values())
                or f" The accounts are {', '.join(sorted(known.values()))}."
            )
            raise UsageError(f"Unknown account {name!r}.{hint}")
    return sorted({known[name.lower()] for name in typed})
