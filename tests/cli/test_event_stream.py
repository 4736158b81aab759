import io
import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tokenbook.render.csv_text import write_csv
from tokenbook.render.event_stream import FIELDS, write_events
from tokenbook.reports.engine.values import TOTALS

NAMES = st.text('%s=-@ ,"\n\x1b_é1', min_size=1, max_size=4)


def written(rows, format):
    out = io.StringIO()
    write_events({"report": "events", "rows": []}, rows, format, out)
    return out.getvalue()


@settings(derandomize=True, deadline=None)
@given(
    st.text(st.characters(max_codepoint=127)) | st.text(),
    st.integers(0, 999_999),
    st.sampled_from(["cost_usd", "real_cost_usd"]),
    st.sampled_from(["0", "0.000000000001", "0.00000099", "0.000001", "0.25", "1000"]),
)
@example("\x7f", 0, "cost_usd", "1")
@example("\x1b[2J\u202e", 999, "cost_usd", "1")
@example("caf\udce9.jsonl", 1000, "cost_usd", "1")
def test_a_line_is_plain_ascii_json_with_milliseconds_and_no_exponent(name, microsecond, field, dollars):
    row = {"time": datetime(2026, 3, 1, 2, 3, 4, microsecond, UTC), "log": name, field: Decimal(dollars)}
    expected = {"time": f"2026-03-01T02:03:04.{microsecond // 1000:03}Z", "log": name, field: dollars}

    assert written([row], "jsonl") == json.dumps(expected) + "\n"


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from(["response_id", "session", "model", "log"]), NAMES), st.booleans())
def test_csv_is_that_of_every_other_report(names, is_priced):
    row = {"time": datetime(2026, 3, 1, tzinfo=UTC), "id": "0f", **names}
    row |= {field: n for n, field in enumerate(TOTALS) if "usd" not in field}
    row |= {field: Decimal(n).scaleb(-9) for n, field in enumerate(TOTALS) if "usd" in field and is_priced}
    write_csv(FIELDS, [row, row], expected := io.StringIO())

    assert written([row, row], "csv") == expected.getvalue()


@pytest.mark.parametrize("count", [0, 1, 128, 300])
def test_any_number_of_rows_makes_one_document(count):
    rows = [{"time": datetime(2026, 3, 1, tzinfo=UTC), "output": number} for number in range(count)]

    assert [row["output"] for row in json.loads(written(rows, "json"))["rows"]] == list(range(count))
    assert [json.loads(line)["output"] for line in written(rows, "jsonl").splitlines()] == list(range(count))
