"""Takes every readable row out of a damaged ledger, going by the schema, into a database that is sound."""

import io
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from tokenbook.ledger.store.database import transaction, upgrade
from tokenbook.ledger.store.schema import MIGRATIONS
from tokenbook.ledger.upkeep.pages import Pages, Row, Value

_TYPES = {"INTEGER": int, "TEXT": str, "BLOB": bytes}
_UNNEEDED = ("day_sums", "stale_days", "tool_sums", "tool_families", "overlaps")
_TRACED = ("files", "segments")


class Salvaged(NamedTuple):
    broken: set[str]  # The tables that may have lost rows.
    # By table and row id, what the indexes still know of a row.
    traces: dict[str, dict[int, dict[str, Value]]]


class _Column(NamedTuple):
    name: str
    type: type
    is_required: bool
    has_default: bool


class _Tree(NamedTuple):
    """A table or an index, with its columns in the order in which they are stored."""

    name: str
    table: str
    columns: list[_Column]
    has_ids: bool

    def fits(self, row: Row | None) -> bool:
        """A row lacks the columns that were added after it was written."""
        if row is None or (row.id is not None) != self.has_ids or len(row.values) > len(self.columns):
            return False
        added = self.columns[len(row.values) :]
        return all(c.has_default or (self.has_ids and not c.is_required) for c in added) and all(
            not column.is_required if value is None else isinstance(value, column.type)
            for column, value in zip(self.columns, row.values, strict=False)
        )


def salvage(ledger: str, db: sqlite3.Connection) -> Salvaged:
    """`db` is empty, and ends with the newest schema. No connection to the ledger may be open."""
    wal = f"{ledger}-wal"
    with open(ledger, "rb") as file, open(wal, "rb") if os.path.exists(wal) else io.BytesIO() as log:
        pages = Pages(file, log)
        upgrade(db, None, MIGRATIONS[: pages.version or None])
        with transaction(db):
            salvaged = _fill(db, pages)
    upgrade(db, None)
    return salvaged


def _fill(db: sqlite3.Connection, pages: Pages) -> Salvaged:
    roots, traces = {}, defaultdict[str, dict[int, dict[str, Value]]](dict)
    for row in (row for page in pages.tree(1)[0] for row in pages.rows(page)):
        match row and row.values:
            case [_, str(name), _, int(root), str() | None as definition]:
                roots[name] = root
                with suppress(sqlite3.Error, ValueError):  # Only what the migrations did not make is new.
                    db.execute(definition if definition and definition.startswith("CREATE ") else "")

    trees, broken = list(_trees(db)), set()
    held = {}
    for tree in trees:
        held[tree.name], is_whole = pages.tree(roots.get(tree.name, 0))
        if not is_whole:
            broken.add(tree.name)
    for page in pages.strays():  # Cut off from their root, they are known by the shape of their rows.
        rows = list(filter(None, pages.rows(page)))
        owners = [tree.name for tree in trees if tree.name in broken and rows and all(map(tree.fits, rows))]
        if len(owners) == 1:
            held[owners[0]].append(page)

    for tree in trees:
        if tree.table in _UNNEEDED or (tree.name != tree.table and tree.table not in _TRACED):
            continue
        names = [column.name for column in tree.columns]
        for row in (row for page in held[tree.name] for row in pages.rows(page)):
            # Each of a segment's two blobs has a checksum, and the first may be sound.
            if not (row and tree.fits(row) and (row.is_whole or tree.name == "contents")):
                broken.add(tree.name)
            elif tree.name == tree.table:
                _insert(db, tree, names, row)
            elif isinstance(id := row.values[-1], int):
                traces[tree.table].setdefault(id, {}).update(zip(names[:-1], row.values, strict=False))
    return Salvaged(broken & {tree.table for tree in trees}, traces)


def _insert(db: sqlite3.Connection, tree: _Tree, names: list[str], row: Row) -> None:
    values = {name: value for name, value in zip(names, row.values, strict=False) if value is not None}
    if row.id is not None:
        values["rowid"] = row.id
    marks = ", ".join("?" * len(values))
    db.execute(
        f"INSERT OR IGNORE INTO {tree.name} ({', '.join(values)}) VALUES ({marks})", [*values.values()]
    )


def _trees(db: sqlite3.Connection) -> Iterator[_Tree]:
    for name, table in db.execute("SELECT name, tbl_name FROM sqlite_master WHERE rootpage").fetchall():
        select = 'SELECT name, type, "notnull", dflt_value IS NOT NULL FROM pragma_table_info(?)'
        declared = {
            column: _Column(column, _TYPES.get(type, object), *facts)
            for column, type, *facts in db.execute(select, (table,))
        }
        # An index ends with the row's id, which has no name. Only a table with such ids has no such list.
        stored = [column for (column,) in db.execute("SELECT name FROM pragma_index_xinfo(?)", (name,))]
        columns = [declared.get(column, _Column("rowid", int, True, False)) for column in stored or declared]
        yield _Tree(name, table, columns, not stored)
