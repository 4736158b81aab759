"""One page for a report that was made again for each account, client or the like."""

from collections.abc import Callable
from typing import Any

from tokenbook.render.page import Drawing, Page, Row, Table, Text
from tokenbook.render.pages import parts


def in_sections(report: Row, lay_out: Callable[[Any], Page]) -> Page:
    """What the totals lack is said once, at the foot."""
    (dimension,), blocks, records = report["by"], list[Table | Text | Drawing](), list[Row]()
    whole = lay_out({**report, "omitted": 0})
    for section in report["sections"]:
        name = section[dimension]
        if rows := [row for row in report["rows"] if row[dimension] == name]:
            page = lay_out({**report, **section, "rows": rows})
            heading = Text(f"{dimension.capitalize()} {parts.name(dimension, name)}", "bold")
            blocks += [
                heading,
                *page.blocks,
                *(note for note in page.footnotes if note not in whole.footnotes),
            ]
            records += rows if page.records is None else [{**row, dimension: name} for row in page.records]
    fields = tuple(dict.fromkeys((*whole.fields, dimension)))
    return whole._replace(
        title=f"{whole.title} by {dimension}", blocks=blocks or whole.blocks, fields=fields, records=records
    )
