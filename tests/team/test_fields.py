"""Every declared counter and name reaches a reader, by every route."""

from tests.team.fleet import over_routes
from tokenbook.reports.engine.opening import Access, open_books
from tokenbook.reports.engine.values import COUNTED, TOTALS
from tokenbook.usage.fields import COUNTS, ORIGIN, RATE, held_by
from tokenbook.usage.query import Query

# Folders are renamed on the way.
NAMES = {name: f"some-{name}" for name in held_by(ORIGIN, RATE) if name != "directory"}
NUMBERS = {name: 1000 - 7 * place for place, name in enumerate(COUNTS)}
SOURCE = f"""
from datetime import UTC, datetime
from tokenbook.sources.source import Source
from tokenbook.usage.records import Origin, Sighting

def read(log):
    names = {NAMES}
    origin = Origin(**{{name: names.pop(name) for name in Origin.__struct_fields__ if name in names}})
    yield Sighting(1, datetime(2026, 3, 10, tzinfo=UTC), origin, **names, **{NUMBERS})

SOURCE = Source("every", ["~/every"], ["*.log"], read)
"""


def stored(machine, monkeypatch, url=None):
    for name, value in machine.variables.items():
        monkeypatch.setenv(name, str(value))
    query = Query(by=list(NAMES))
    (usage,) = open_books(Access(from_url=url), lambda books: books.stores[0].usage(query))
    return dict(zip(NAMES, usage.group, strict=True)), {name: getattr(usage, name) for name in COUNTS}


@over_routes
def test_each_keeps_its_own_value(machine, route, tmp_path, monkeypatch):
    (tmp_path / "every_field.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    sender = machine("sender")
    for one in (sender, route.reader):
        (one.path / ".config/tokenbook").mkdir(parents=True)
        (one.path / ".config/tokenbook/config.toml").write_text('sources.modules = ["every_field"]')
    (sender.path / "every").mkdir()
    (sender.path / "every/one.log").write_text("")

    route.send(sender)

    assert stored(sender, monkeypatch) == (NAMES, NUMBERS)
    assert stored(route.reader, monkeypatch, getattr(route, "url", None)) == (NAMES, NUMBERS)
    totals = route.totals()
    assert set(COUNTED) <= set(TOTALS)
    assert all(totals[name] == number for name, number in NUMBERS.items() if name in COUNTED)
