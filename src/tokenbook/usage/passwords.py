"""Keeps passwords out of what is printed."""

import re

# A password can hold any character, so one is taken to reach as far as it possibly can.
_IN_URL = r"(://[^:/@\n]*:)(?!PASSWORD@).*(?=@)"
_AS_OPTION = r"(?i)(password\s*=\s*).*"


def without_passwords(text: str, *known: str) -> str:
    """Masks those in URLs and options, and the `known` ones wherever they stand."""
    for password in filter(None, known):
        text = text.replace(password, "***")
    return re.sub(_AS_OPTION, r"\1***", re.sub(_IN_URL, r"\1***", text))


def password_removed(url: str) -> str:
    """The URL as it may be stored."""
    url = re.sub(r"(?s)(://[^:/@]*):.*@", r"\1@", url)
    return re.sub(r"(?i)(?<=[?&])\w*password=[^&]*&?", "", url).rstrip("?&")
