"""The names that people choose for themselves and their machines."""

from tokenbook.usage.errors import UsageError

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
