"""What the ledger remembers about this machine: its names, and which ledger it is."""

import os
import sqlite3
import time

from tokenbook.usage.errors import UsageError

MAX_NAME = 64


def recall(db: sqlite3.Connection, name: str) -> str | None:
    return next((value for (value,) in db.execute("SELECT value FROM self WHERE name = ?", (name,))), None)


def remember(db: sqlite3.Connection, name: str, value: str) -> str:
    if recall(db, name) != value:
        db.execute("INSERT OR REPLACE INTO self VALUES (?, ?)", (name, value))
    return value


def ledger_id(db: sqlite3.Connection) -> str:
    """Random, so that a ledger which replaces a lost one is never taken for it."""
    if not db.execute("PRAGMA database_list").fetchone()[2]:
        return "unstored"
    if recall(db, "ledger") is None:
        db.execute("INSERT OR IGNORE INTO self VALUES ('ledger', ?)", (os.urandom(16).hex(),))
    return recall(db, "ledger") or ""


def machine_name(db: sqlite3.Connection) -> str:
    """The name that it last went by, else its host name."""
    if name := recall(db, "machine"):
        return name
    host = os.uname().nodename if hasattr(os, "uname") else os.environ.get("COMPUTERNAME", "")
    name = host.partition(".")[0].lower()
    return name if is_name(name) else "this-machine"


def choose_machine_name(db: sqlite3.Connection, given: str | None) -> str:
    return remember(db, "machine", machine_name(db) if given is None else checked_name(given, "--name"))


def is_name(name: str) -> bool:
    """Safe in a terminal, a file name and a list with commas."""
    return (
        0 < len(name) <= MAX_NAME
        and name[0].isalnum()
        and name == name.strip()
        and all(char.isalnum() or char in " ._-@+'" for char in name)
    )


def checked_name(name: str, option: str) -> str:
    if not is_name(name := name.strip()):
        raise UsageError(
            f"{option} takes up to {MAX_NAME} letters, digits, spaces and . _ - @ + ', "
            "starting with a letter or a digit."
        )
    return name


def now() -> int:
    return time.time_ns() // 1_000_000
