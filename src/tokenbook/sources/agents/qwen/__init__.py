"""Qwen Code logs a request up to three times: as a reply, as telemetry, and in the sum of its run."""

from collections.abc import Iterator

from tokenbook.sources.agents import gemini
from tokenbook.sources.agents.qwen import chat, runs
from tokenbook.sources.locations.qwen import QWEN_RUNS, is_gemini_document
from tokenbook.sources.log import Log
from tokenbook.usage.records import Record


def read(log: Log) -> Iterator[Record]:
    if is_gemini_document(log.path):
        return gemini.read_chat(log, "qwen")
    return runs.read(log) if log.path.endswith(QWEN_RUNS) else chat.read(log)
