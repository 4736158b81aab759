"""The errors that carry a message meant for the user."""


class TokenbookError(Exception):
    """The job could not be done. The command prints the message and exits 1."""


class UsageError(TokenbookError, ValueError):
    """The call itself was wrong. The command prints the message and exits 2."""
