"""Replaces the price table with newer figures, when the user asks."""

import os
from datetime import UTC, date, datetime
from importlib.metadata import version
from urllib.parse import urlsplit

from tokenbook.pricing.table import SHIPPED, Table, updated_path
from tokenbook.usage.errors import TokenbookError
from tokenbook.usage.whole_file import whole_file

# genai-prices keeps retired models, so a list much shorter than the shipped one has lost a part.
_LEAST_SHARE = 0.9
_UNCHANGED = "The prices in use have not been changed."


def _today() -> date:
    # A table dated before the shipped one is passed over, as it would be on a machine whose clock is behind.
    return max(datetime.now(UTC).date(), Table.read(SHIPPED).date)


def _store(content: bytes) -> Table:
    path = updated_path()
    table = Table(content, path)
    found, expected = len(table.entries()), len(Table.read(SHIPPED).entries())
    if found < expected * _LEAST_SHARE:
        raise TokenbookError(
            f"The new price list is incomplete: it has {found:,} models, "
            f"and tokenbook came with {expected:,}. {_UNCHANGED}"
        )
    try:
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        with whole_file(path) as file:
            file.write(content)
    except OSError as error:
        raise TokenbookError(f"Could not write {path}: {error.strerror}. {_UNCHANGED}") from error
    return table


def download(url: str | None = None) -> Table:
    """Fetches genai-prices' published list, or a copy of it at `url`."""
    from genai_prices.update_prices import DEFAULT_UPDATE_URL, UpdatePrices

    from tokenbook.pricing.build import build_table

    url = DEFAULT_UPDATE_URL if url is None else url
    try:
        snapshot = UpdatePrices(url=url).fetch()
        content = build_table(snapshot.providers if snapshot else [], str(urlsplit(url).hostname), _today())
    # The network, JSON, pydantic and genai-prices each fail in their own ways, and all mean the same here.
    except Exception as error:
        cause = str(error).partition("\n")[0][:200] or type(error).__name__
        raise TokenbookError(f"Could not get a price list from {url}: {cause}. {_UNCHANGED}") from error
    return _store(content)


def from_installed() -> Table:
    """Takes the list inside the installed genai-prices, with no network."""
    from tokenbook.pricing.build import installed_table

    return _store(installed_table(_today()))


def newer_installed(table: Table) -> str | None:
    """The version of the installed genai-prices, if `table` was made from an earlier one."""

    def numbers(release: str) -> list[int]:
        return [int(part) for part in release.split(".") if part.isdigit()]

    package, _, made_from = table.source.partition(" ")
    installed = version("genai-prices")
    return installed if package == "genai-prices" and numbers(installed) > numbers(made_from) else None
