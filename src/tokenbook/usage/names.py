"""The names that people choose for themselves and their machines."""

from collections.abc import Iterable

from tokenbook.usage.errors import TokenbookError, UsageError

MAX_NAME = 64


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


def check_table_names(names: Iterable[str], kind: str, file: str) -> None:
    """Of the clients or teams in config.toml. A filter ignores case, so it could not tell two such apart."""
    spelled: dict[str, str] = {}
    for name in names:
        if not is_name(name):
            raise TokenbookError(f"Name the {kind} {name!r} in {file} with letters, digits and . _ - @ +")
        if (other := spelled.setdefault(name.lower(), name)) != name:
            raise TokenbookError(f"The {kind}s {other} and {name} in {file} differ only in case.")
