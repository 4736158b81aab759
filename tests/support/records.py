"""What the ledger holds, record by record."""

from types import SimpleNamespace

from tokenbook.ledger import Scope, consult
from tokenbook.ledger.query.quotas import quotas
from tokenbook.sources.registry import all_sources
from tokenbook.usage.query import Query


def stored(home):
    def ask(view):
        assert view.incomplete == []
        return SimpleNamespace(
            events=[event.sighting for event in view.requests(Query())],
            calls=sorted((c.call.name, c.result and c.result.failed) for c in view.tool_calls(Query())),
            messages=sorted((said.message.role, said.message.length) for said in view.messages(Query())),
            quotas=[reading.quota for reading in quotas(view._snapshot, Query())],
        )

    return consult(Scope(str(home.store), list(all_sources().values())), ask)
