"""The status line's quick way in, which never waits."""
