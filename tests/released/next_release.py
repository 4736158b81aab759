"""The command of a made-up release, whose team databases store one more dimension and one more counter.

Every request that it pushes has the `desk` "window" and 3 `retries`.
"""

import sys
from unittest import mock

from tokenbook.team.databases import migrations
from tokenbook.usage import fields

NEXT = migrations.Migration(
    postgres=(
        """ALTER TABLE {s}.tokenbook_sightings
            ADD desk text COLLATE "C" NOT NULL DEFAULT '', ADD retries bigint NOT NULL DEFAULT 0""",
    ),
    clickhouse=(
        """ALTER TABLE tokenbook_sightings{s}
            ADD COLUMN IF NOT EXISTS desk LowCardinality(String), ADD COLUMN IF NOT EXISTS retries Int64""",
    ),
)


def main():
    migrations.MIGRATIONS += (NEXT,)
    dimensions = fields.DIMENSIONS | {"desk": fields.Dimension("desk", fields.ORIGIN)}
    # Declared to the databases alone: the ledger has no such columns.
    with mock.patch.multiple(fields, DIMENSIONS=dimensions, COUNTS=(*fields.COUNTS, "retries")):
        from tokenbook.team.databases import sql  # noqa: F401

    from tokenbook import cli
    from tokenbook.team.databases import batches, clickhouse, postgres

    as_dict = batches.asdict
    batches.asdict = lambda origin: {**as_dict(origin), "desk": "window"}

    def widened(send):
        def call(database, pusher, sequence, batch):
            rows = [(*row[:-2], 3, *row[-2:]) for row in batch.rows]
            send(database, pusher, sequence, batch._replace(rows=rows))

        return call

    for kind in (postgres.Postgres, clickhouse.ClickHouse):
        kind.send = widened(kind.send)
    sys.exit(cli.main(sys.argv[1:]))


if __name__ == "__main__":
    main()
