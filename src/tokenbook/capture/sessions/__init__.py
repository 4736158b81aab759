"""Runs of the gemini, claude and codex commands, each recorded as one session."""
