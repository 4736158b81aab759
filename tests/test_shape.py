"""The shape of the source, beyond what import-linter holds."""

import re
from pathlib import Path

import tokenbook
from tokenbook.ledger.store.database import connect

SOURCE = Path(tokenbook.__file__).parent
MODULES = list(SOURCE.rglob("*.py"))


def test_a_folder_has_at_most_22_modules():
    folders = {module.parent for module in MODULES} - {SOURCE / "sources" / "agents"}
    assert [folder.name for folder in folders if len(list(folder.glob("*.py"))) > 22] == []


def test_no_sql_on_the_ledgers_tables_stands_outside_it():
    db = connect(None)
    tables = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    db.close()
    statement = re.compile(rf"\b(FROM|JOIN|INTO|UPDATE) ({'|'.join(tables)})\b")
    inside = {module for module in MODULES if statement.search(module.read_text(encoding="utf-8"))}
    assert {module.relative_to(SOURCE).parts[0] for module in inside} == {"ledger"}
