"""Ten weeks of one made-up developer's work. A date always gets the same sessions, so their ids last."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from random import Random
from typing import NamedTuple
from uuid import UUID

DAYS = 70
_PROJECTS = {
    "storefront": ("main", "checkout-redesign", "fix-cart-totals"),
    "billing-api": ("main", "usage-invoices"),
    "mobile-app": ("main", "offline-sync"),
    "data-pipeline": ("main", "backfill"),
    "docs-site": ("main",),
}
_TASKS = {
    "storefront": ("Fix rounding in cart totals", "Add Apple Pay to checkout", "Speed up product search"),
    "billing-api": ("Prorate plan changes", "Retry failed webhooks", "Invoice by metered usage"),
    "mobile-app": ("Resolve sync conflicts", "Fix the crash on resume", "Queue edits while offline"),
    "data-pipeline": ("Backfill March orders", "Drop duplicate clicks"),
    "docs-site": ("Rewrite the quick start", "Repair broken links"),
}
_AGENTS = (
    ("claude", "claude-opus-4-6"),
    ("claude", "claude-sonnet-4-6"),
    ("codex", "gpt-5.4"),
    ("codex", "gpt-5.3-codex"),
    ("pi", "gemini-2.5-pro"),
)
# Name: how often it is called, its usual seconds, and how often it fails.
_TOOLS: dict[str, dict[str, tuple[int, float, float]]] = {
    "claude": {
        "Read": (30, 0.2, 0.01),
        "Bash": (26, 9, 0.09),
        "Edit": (22, 0.4, 0.04),
        "Grep": (12, 0.5, 0),
        "Write": (5, 0.3, 0.01),
        "WebFetch": (2, 4, 0.12),
        "mcp__github__get_issue": (1, 1.5, 0.05),
    },
    "codex": {"exec_command": (30, 6, 0), "apply_patch": (12, 0.4, 0), "update_plan": (3, 0.1, 0)},
    "pi": {"read": (5, 0.2, 0.01), "bash": (4, 7, 0.1), "edit": (3, 0.3, 0.05)},
}
_COMPACT_AT = 185_000


class Request(NamedTuple):
    id: str
    at: float  # Unix seconds.
    model: str
    subagent: str
    asked: int  # The length of the prompt that was typed just before, or 0.
    cached: int
    fresh: int
    output: int
    tool: str  # "" for a request that ends its turn with an answer.
    tool_seconds: float
    tool_failed: bool


class Session(NamedTuple):
    source: str
    id: str
    project: str
    branch: str
    requests: list[Request]

    @property
    def title(self) -> str:
        return Random(self.id).choice(_TASKS[self.project])

    @property
    def pr(self) -> int:
        """A branch has one pull request for each fortnight. 0 for none."""
        fortnight = int(self.requests[0].at) // (14 * 86_400) % 200
        place = _PROJECTS[self.project].index(self.branch)
        return place and 2 * fortnight + place


def sessions(now: datetime) -> Iterator[Session]:
    for back in range(DAYS, -1, -1):
        for session in _day(now.date() - timedelta(back), now):
            done = [
                request for request in session.requests if request.at + request.tool_seconds < now.timestamp()
            ]
            if done:
                yield session._replace(requests=done)
    # Whatever the hour, two agents are at work, so that there is an active block and a current limit.
    for agent, project in ((_AGENTS[0], "storefront"), (_AGENTS[2], "billing-api")):
        session = _session(Random(f"{now.date()} {project}"), agent, project, 0, turns=6)
        shift = now.timestamp() // 60 * 60 - 60 - session.requests[-1].at
        yield session._replace(
            requests=[request._replace(at=request.at + shift) for request in session.requests]
        )


def _day(day: date, now: datetime) -> Iterator[Session]:
    random = Random(day.toordinal())
    crunch = day.toordinal() % 23 == 0
    count = 8 if crunch else random.choice((0, 0, 1) if day.weekday() >= 5 else (2, 3, 3, 4))
    morning = datetime.combine(day, time(8), now.tzinfo).timestamp()
    for _ in range(count):
        (agent,) = random.choices(_AGENTS, (9, 4, 5, 2, 1))
        (project,) = random.choices(list(_PROJECTS), (9, 6, 4, 2, 1))
        turns = random.randint(8, 14) if crunch else random.randint(3, 11)
        yield _session(random, agent, project, morning + random.uniform(0, 10 * 3600), turns)


def _session(random: Random, agent: tuple[str, str], project: str, at: float, turns: int) -> Session:
    source, model = agent
    tools = _TOOLS[source]
    requests: list[Request] = []

    def work(model: str, subagent: str, context: int, asked: int, cold: bool) -> int:
        nonlocal at
        weights = [often for often, _, _ in tools.values()]
        for name in [*random.choices(list(tools), weights, k=random.randint(2, 10)), ""]:
            _, usual_seconds, failures = tools.get(name, (0, 0, 0))
            added, output = int(random.lognormvariate(8, 0.7)), int(random.lognormvariate(6.9, 0.8))
            cached, fresh = (0, context + added) if cold else (context, added)
            at += 2 + output / 70
            seconds, failed = usual_seconds * random.lognormvariate(0, 0.6), random.random() < failures
            id = f"{random.getrandbits(80):020x}"
            requests.append(
                Request(id, at, model, subagent, asked, cached, fresh, output, name, seconds, failed)
            )
            at += seconds
            context, asked, cold = min(context + added, _COMPACT_AT), 0, False
        return context

    context, cold = 18_000, True
    for _ in range(turns):
        context = work(model, "", context, random.randint(20, 600), cold)
        if source == "claude" and random.random() < 0.2:
            work("claude-haiku-4-5", random.choice(("Explore", "Explore", "code-reviewer")), 9_000, 0, True)
        pause = random.lognormvariate(5, 1)
        at += pause
        context, cold = (30_000, True) if context == _COMPACT_AT else (context, pause > 300)
    id = str(UUID(int=random.getrandbits(128), version=4))
    return Session(source, id, project, random.choice(_PROJECTS[project]), requests)
