"""Made-up logs. The real ccusage wrote samples/ccusage-* from them, in the time zone that each names."""

from tests.support.logs import codex_counts, codex_session, codex_token_count, codex_turn, reply

SONNET, HAIKU = "claude-sonnet-4-5-20250929", "claude-haiku-4-5-20251001"
# By log: the time, the model, and the input. Output is a tenth of that, and cache reads are ten times it.
CLAUDE = {
    "a": ("2026-03-30T09:00:00.000Z", SONNET, 10),
    "b": ("2026-03-31T03:00:00.000Z", SONNET, 200),
    "c": ("2026-03-31T20:00:00.000Z", HAIKU, 3000),
    "d": ("2026-04-01T09:00:00.000Z", SONNET, 40_000),
    "e": ("2026-04-02T02:00:00.000Z", SONNET, 5000),
}
CLAUDE_TOTAL = 535_131
CODEX_TOTAL = 7700


def claude_logs(home, names=CLAUDE):
    for name in names:
        at, model, size = CLAUDE[name]
        counts = {"input": size, "output": size // 10, "cache_read": size * 10}
        home.claude_log(f"{name}.jsonl", reply(name, at=at, model=model, session=name, **counts))


def write_logs(home):
    claude_logs(home)
    at, counts = "2026-03-31T10:00:00.000Z", codex_counts(2000, 700, 5000, 300)
    rows = codex_session(at=at), codex_turn(at=at), codex_token_count(at=at, last=counts)
    home.codex_log("rollout-a.jsonl", *rows)
