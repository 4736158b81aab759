"""Every built-in source, and those that the config file names."""

from collections.abc import Sequence
from importlib import import_module

from tokenbook.sources.locations import copilot_vscode, databases, documents, embedded, transcripts, vibe
from tokenbook.sources.source import Source
from tokenbook.usage.errors import TokenbookError

BUILT_IN = (
    *embedded.SOURCES,
    *transcripts.SOURCES,
    *documents.SOURCES,
    *databases.SOURCES,
    copilot_vscode.SOURCE,
    vibe.SOURCE,
)
# It leaves no logs with counts. Its usage comes from `tokenbook import`.
_CURSOR = Source("cursor", roots=(), patterns=(), read=lambda _: ())


def all_sources(modules: Sequence[str] = ()) -> dict[str, Source]:
    """By name. Each of `modules` defines one more as `SOURCE`."""
    sources = {source.name: source for source in (*BUILT_IN, _CURSOR)}
    for module in modules:
        try:
            source = import_module(module).SOURCE
        except Exception as error:
            raise TokenbookError(f"Cannot load the source module {module!r}: {error}") from error
        if not isinstance(source, Source):
            raise TokenbookError(f"{module}.SOURCE is not a tokenbook.sources.source.Source.")
        if sources.setdefault(source.name, source) is not source:
            raise TokenbookError(f"{module} defines the source {source.name!r}, but that name is taken.")
    return sources
