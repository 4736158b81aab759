"""The requests that one run reports, in one snapshot of the ledger."""

from __future__ import annotations

import os
import sqlite3
from collections import Counter
from collections.abc import Collection, Mapping
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

from tokenbook.ledger.errors import DamagedRowError
from tokenbook.ledger.scope import Scope
from tokenbook.ledger.store import day_sums
from tokenbook.ledger.store.columns import FOLDED, PRICE_CLASS
from tokenbook.ledger.store.database import id_list, stored_bands
from tokenbook.ledger.store.files import CUSTOM, GIVEN, State, StoredFile, states_of, stored_files
from tokenbook.sources.accounts import Folder
from tokenbook.sources.discovery import Search
from tokenbook.usage.fields import NAMES, PRICED_BY
from tokenbook.usage.money import DOLLAR
from tokenbook.usage.periods import local_day, period_edges
from tokenbook.usage.query import DAY_QUARTERS, QUARTER_MS, Query, Slice, local_day_sql
from tokenbook.usage.spelling import plural

if TYPE_CHECKING:
    from tokenbook.ledger.query.senders import Edition
    from tokenbook.ledger.store.flaws import Flaw
    from tokenbook.ledger.store.projects import Projects

_PROBLEMS_NAMED = 5


class Snapshot:
    """The stored sums count every segment. Where this run hides some, their copies are judged again.

    `files` need only be the notable ones: a file that is left out counts as discovered and up to date.
    """

    def __init__(
        self,
        db: sqlite3.Connection,
        scope: Scope,
        searched: Mapping[str, Search],
        files: list[StoredFile],
        unread: Mapping[str, str],
        failure: str | None = None,
        remarks: Collection[str] = (),
    ) -> None:
        self.db = db
        self.scope = scope
        self.searched = searched
        self.notable = files
        self.notable_states = states_of(files, searched, unread)
        self._unread = unread
        self.failure = failure
        self._failure = [f"Event store disabled after failure: {failure}"] if failure else []

        self.remarks = [*self._failure, *remarks]  # For stderr.
        with_history = {
            name
            for name, search in searched.items()
            if (not search.custom if scope.history is None else scope.history)
        }
        self.departed: set[int] = set()  # Ids of the files that are reported as history.
        left_out = []
        for file in files:
            state = self.notable_states.get(file.id, State.PRESENT)
            if state is State.DISCOVERED:
                if file.found == GIVEN and not self._takes(file, file.source in with_history):
                    left_out.append(file.id)
                continue
            is_history = state is not State.PRESENT and file.source in with_history
            if is_history and (file.found != CUSTOM or searched[file.source].custom):
                self.departed.add(file.id)
            else:
                left_out.append(file.id)
        condition = f"file IN {id_list(left_out)}"
        if len(with_history) < len(searched):
            sources = db.execute(
                "SELECT id, source FROM files WHERE id IN (SELECT file FROM segments WHERE retired)"
            )
            condition += (
                f" OR retired AND file IN {id_list(id for id, name in sources if name not in with_history)}"
            )
        self.hidden = {segment for (segment,) in db.execute(f"SELECT id FROM segments WHERE {condition}")}

    def _takes(self, given: StoredFile, with_history: bool) -> bool:
        """Whether a file from no log on this disk belongs to this run."""
        if not self.reports_account(given.source, given.account) or (
            given.machine and self.scope.directories
        ):
            return False
        if given.machine and not with_history:  # A log that its sender's last bundle lacked is history too.
            return not given.departed and (given.machine, given.fingerprint) in self._last_editions
        return True

    def reports_account(self, source: str, account: str) -> bool:
        """For what comes from none of this run's folders: another machine's usage, or a handed reading."""
        search = self.searched[source]
        return not (
            search.custom or (search.coverage.variables and account in self._accounts_left_out[source])
        )

    @cached_property
    def _senders(self) -> list[Edition]:
        if not self.db.execute("SELECT 1 FROM bundles").fetchone():
            return []
        from tokenbook.ledger.query.senders import latest

        return latest(self.db)

    @cached_property
    def _last_editions(self) -> set[tuple[str, str]]:
        return {(edition.machine, str(edition.exported)) for edition in self._senders}

    @cached_property
    def left_out(self) -> list[Folder]:
        """The folders with usage that an agent's variable keeps out of this run."""
        stored = {(file.source, file.place) for file in self.notable if not file.machine}
        return [
            folder
            for search in self.searched.values()
            for root, folder in search.coverage.left_out.items()
            if not search.custom and (folder[:2] in stored or os.path.exists(root))
        ]

    @cached_property
    def _accounts_left_out(self) -> dict[str, set[str]]:
        return {
            name: {folder.account for folder in self.left_out if folder.source == name}
            - {search.coverage.known[root].account for root in search.coverage.covered}
            for name, search in self.searched.items()
        }

    @property
    def left_out_remarks(self) -> list[str]:
        remarks = []
        for name in dict.fromkeys(folder.source for folder in self.left_out):
            folders = ", ".join(f"{f.place} ({f.account})" for f in self.left_out if f.source == name)
            variables = " and ".join(self.searched[name].coverage.variables)
            remarks.append(f"Left out, because of {variables}: {folders}. Unset it to cover all.")
        return remarks

    @cached_property
    def files(self) -> list[StoredFile]:
        return stored_files(self.db)

    @cached_property
    def states(self) -> dict[int, State]:
        """By id, for every file of the searched sources."""
        searched = (file.id for file in self.files if file.source in self.searched)
        return dict.fromkeys(searched, State.DISCOVERED) | self.notable_states

    def usage(self, query: Query) -> list[Slice]:
        if "day" not in query.by or "quarter" in query.by or query.period == "day":
            return self._slices(query)
        # Asked for alone, a week or a month comes mostly from the sums by day, whatever the time zone.
        ends = "SELECT (SELECT min(quarter) FROM rollup), (SELECT max(quarter) FROM rollup)"
        first, last = (quarter or 0 for quarter in self.db.execute(ends).fetchone())
        edges = period_edges(query, range(first // DAY_QUARTERS, last // DAY_QUARTERS + 1))
        at, slices = query.by.index("day"), []
        whole = query._replace(by=[name for name in query.by if name != "day"])
        for start, end in pairwise([query.start, *edges, query.end]):
            for usage in self._slices(whole._replace(start=start, end=end)):
                day = local_day(usage.first, query.offsets)
                slices.append(Slice((*usage.group[:at], day, *usage.group[at:]), *usage[1:]))
        return slices

    def _slices(self, query: Query) -> list[Slice]:
        groups = [local_day_sql(query.offsets) if name == "day" else _column(name) for name in query.by]
        table, condition, values = self._coarsest(query)
        rows = self.db.execute(
            f"SELECT {', '.join([*groups, *PRICE_CLASS[:-1], FOLDED])} FROM {table} WHERE {condition}"
            f" GROUP BY {', '.join([*groups, *PRICE_CLASS])}",
            values,
        ).fetchall()
        named, numbers = len(groups), len(groups) + len(PRICED_BY)
        if not isinstance(sum(sum(row[numbers:]) for row in rows), int):
            raise DamagedRowError("a stored sum is not a whole number")
        return [Slice._make((row[:named], *row[named:-2], row[-2] * DOLLAR + row[-1])) for row in rows]

    def groups(self, query: Query) -> list[tuple[str | int, ...]]:
        table, condition, values = self._coarsest(query)
        columns = ", ".join(map(_column, query.by))
        return self.db.execute(f"SELECT DISTINCT {columns} FROM {table} WHERE {condition}", values).fetchall()

    def has_usage(self, query: Query) -> bool:
        table, condition, values = self.selection(query)
        return bool(self.db.execute(f"SELECT 1 FROM {table} WHERE {condition} LIMIT 1", values).fetchone())

    def models_of(self, providers: Collection[str]) -> set[str]:
        """A tool call or a message names only its model, so that stands in for its provider."""
        return {str(model) for (model,) in self.groups(Query(by=["model"], where={"provider": providers}))}

    def selection(self, query: Query) -> tuple[str, str, list[str]]:
        """The table, the condition and its parameters for the sums that a query is about."""
        table, conditions, values = self._sums, ["1"], []
        if not {"project", "repository"}.isdisjoint([*query.by, *query.where]):
            table = self._sums_with_projects
        if query.start is not None:
            conditions.append(f"quarter >= {query.start // QUARTER_MS}")
        if query.end is not None:
            conditions.append(f"quarter < {query.end // QUARTER_MS}")
        for name, kept in query.where.items():
            import json

            conditions.append(f"{_column(name)} IN (SELECT value FROM json_each(?))")
            values.append(json.dumps(list(kept)))
        return table, " AND ".join(conditions), values

    def _coarsest(self, query: Query) -> tuple[str, str, list[str]]:
        table, condition, values = self.selection(query)
        return (table == "rollup" and day_sums.in_place_of_rollup(self.db, query)) or table, condition, values

    @cached_property
    def projects(self) -> Projects:
        from tokenbook.ledger.store.projects import projects

        return projects(self.db)

    @property
    def unreadable(self) -> list[str]:
        """A sentence for each folder and log that could not be read, starting with its source."""
        problems = [problem for search in self.searched.values() for problem in search.problems]
        return problems + sorted(self._unread.values())

    @cached_property
    def incomplete(self) -> list[str]:
        """What the totals lack."""
        if self.scope.directories or not self._senders:
            return self.incomplete_here
        from tokenbook.ledger.query.senders import described

        theirs = (lack for one in self._senders for lack in described(one.machine, one.lacks, self.searched))
        return [*self.incomplete_here, *theirs]

    @cached_property
    def incomplete_here(self) -> list[str]:
        problems = self.unreadable
        for name in self.searched:
            own = [problem for problem in problems if problem.startswith(f"{name}: ")]
            if more := set(own[_PROBLEMS_NAMED:]):
                problems = [problem for problem in problems if problem not in more]
                problems.append(f"{name}: cannot read {len(more):,} more; `tokenbook doctor` lists them")
        counts: Counter[tuple[str, str, bool]] = Counter()
        for file, reason, flaw in self.flaws:
            counts[file.source, reason, flaw.passing] += flaw.records
        for (source, reason, passing), count in sorted(counts.items()):
            what = f"{reason} ({count:,})" if passing else f"{plural(count, 'record')} rejected: {reason}"
            problems.append(f"{source}: {what}")
        damaged = {id for (id,) in self.db.execute("SELECT id FROM segments WHERE damaged")} - self.hidden
        if damaged:
            problems.append(
                "Part of the stored history is damaged: its sums are reported, but not its detail; "
                "see `tokenbook doctor`"
            )
        return self._failure + problems

    @cached_property
    def flaws(self) -> list[tuple[StoredFile, str, Flaw]]:
        """What could not be used of the reported logs, with the reason. A log that moved says it once."""
        found, seen = [], set()
        flawed = [file for file in self.notable if file.rejected]
        for file in sorted(flawed, key=lambda file: (file.id in self.departed, file.path)):
            from tokenbook.ledger.store.flaws import decoded

            is_live = self.notable_states.get(file.id) is State.DISCOVERED
            for reason, flaw in decoded(file.rejected).items():
                mark = file.source, os.path.basename(file.path), reason, flaw.line
                if is_live or (file.id in self.departed and mark not in seen):
                    found.append((file, reason, flaw))
                    seen.add(mark)
        return found

    @cached_property
    def _sums(self) -> str:
        if not self.hidden:
            return "rollup"
        rows = self.db.execute(
            f"SELECT id FROM overlaps JOIN segments ON id = other"
            f" WHERE segment IN {id_list(self.hidden)} AND NOT damaged"
        )
        rejudged = {id for (id,) in rows} - self.hidden
        stored = f"SELECT * FROM rollup WHERE segment NOT IN {id_list(self.hidden | rejudged)}"
        if not rejudged:
            return f"({stored})"
        self._rejudge(rejudged)
        return f"({stored} UNION ALL SELECT * FROM rejudged)"

    def _rejudge(self, segments: Collection[int]) -> None:
        from tokenbook.ledger.store.rebuild_sums import insert_sums
        from tokenbook.ledger.store.resolver import Resolver
        from tokenbook.ledger.store.rollup import summarize

        self.db.execute("CREATE TEMP TABLE rejudged AS SELECT * FROM rollup WHERE FALSE")
        bands = stored_bands(self.db)
        for segment, events, *_ in Resolver(self.db, self.hidden).outcomes(segments):
            rows = summarize(events, bands).rows
            insert_sums(self.db, "rejudged", segment.id, segment.owner, rows)

    @cached_property
    def _sums_with_projects(self) -> str:
        self.db.execute(
            "CREATE TEMP TABLE projects (machine TEXT, directory TEXT, project TEXT, repository TEXT,"
            " PRIMARY KEY (machine, directory)) WITHOUT ROWID"
        )
        rows = [(*where, *project) for where, project in self.projects.by_folder.items()]
        self.db.executemany("INSERT INTO projects VALUES (?, ?, ?, ?)", rows)
        joined = f"{self._sums} AS sums JOIN projects USING (machine, directory)"
        if not self.projects.by_session:
            return joined
        self.db.execute(
            "CREATE TEMP TABLE earlier (machine TEXT, directory TEXT, session TEXT, remote TEXT,"
            " PRIMARY KEY (machine, directory, session)) WITHOUT ROWID"
        )
        sessions = [(*where, remote) for where, remote in self.projects.by_session.items()]
        self.db.executemany("INSERT INTO earlier VALUES (?, ?, ?, ?)", sessions)
        return (
            "(SELECT sums.*, project, coalesce(remote, repository) AS repository"
            f" FROM {joined} LEFT JOIN earlier USING (machine, directory, session))"
        )


def _column(name: str) -> str:
    if name not in NAMES and name != "quarter":
        raise ValueError(f"usage cannot be grouped or filtered by {name!r}")
    return name
