"""Made-up logs in a temporary folder, read by the same code as real ones."""

import atexit
import os
import shutil
import tempfile
from datetime import datetime
from decimal import Decimal
from functools import cache

from tokenbook.demo.logs import WRITERS, write_logs
from tokenbook.demo.story import Session, sessions
from tokenbook.settings import Settings
from tokenbook.sources.commits import Commit
from tokenbook.usage.fields import DEFAULT_ACCOUNT

MONTHLY_BUDGET = Decimal(400)
CLIENTS = {
    "acme": {
        "name": "Acme GmbH",
        "projects": ["storefront", "mobile-app"],
        "currency": "EUR",
        "exchange_rate": 0.9,
        "markup_percent": 25,
    }
}


@cache
def _sessions() -> list[Session]:
    return list(sessions(datetime.now().astimezone()))


@cache
def _folder() -> str:
    folder = tempfile.mkdtemp(prefix="tokenbook-demo-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    write_logs(folder, _sessions())
    return folder


def folders() -> dict[str, str]:
    """Each source's logs. They are written once in a process, and removed when it ends."""
    return {source: os.path.join(_folder(), source) for source in WRITERS}


def commits(project: str) -> list[Commit]:
    """The demo has no repositories. Some of its answers are followed by a commit."""
    return [
        Commit(int(request.at * 1000), request.output // 12, request.fresh // 150)
        for session in _sessions()
        for request in session.requests
        if session.project == project and not request.tool and request.output % 4 == 0
    ]


def settings(real: Settings) -> Settings:
    """The user's time zone and week, with a ledger, a capture database, a budget and a client of its own."""
    own: dict[str, object] = {
        "store.enabled": True,
        "store.path": os.path.join(_folder(), "events.db"),
        "capture.url": os.path.join(_folder(), "calls.db"),
        "budget.monthly_usd": MONTHLY_BUDGET,
        "sources.modules": [],
        **dict.fromkeys(("prices", "clients", "plans", "budgets", "teams")),
        "accounts": {DEFAULT_ACCOUNT: {source: [folder] for source, folder in folders().items()}},
        "plans": {
            "max": {"source": "claude", "monthly_usd": 200, "renews_on": 14},
            "plus": {"source": "codex", "monthly_usd": 20, "renews_on": 3},
        },
        "clients": CLIENTS,
    }
    return real._replace(
        values={**real.values, **own}, origins={**real.origins, **dict.fromkeys(own, "--demo")}
    )
