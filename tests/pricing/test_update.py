import dataclasses
import json
import threading
from datetime import date
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from genai_prices.data import providers
from genai_prices.types import ModelPrice

from tokenbook.pricing import Prices, update
from tokenbook.pricing.build import installed_table
from tokenbook.pricing.table import SHIPPED, Table, updated_path
from tokenbook.usage.errors import TokenbookError


def as_published(value):
    if dataclasses.is_dataclass(value) or isinstance(value, ModelPrice):
        fields = vars(value).items()
        return {
            name.rstrip("_"): field for name, field in fields if field is not None and name != "extractors"
        }
    return str(value)


PUBLISHED = json.dumps(providers, default=as_published)


def with_new_model(input_mtok=7, name="claude-new-9"):
    listed = json.loads(PUBLISHED)
    prices = {"input_mtok": {"base": input_mtok, "tiers": [{"start": 77_000, "price": 9}]}, "output_mtok": 35}
    listed[0]["models"].append({"id": name, "match": {"equals": name}, "prices": prices})
    return json.dumps(listed).encode()


@pytest.fixture
def serve(monkeypatch):
    """Gives the address at which a loopback server answers with this body."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    answer = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(answer["status"])
            self.send_header("Content-Length", str(len(answer["body"]) + answer["missing"]))
            self.end_headers()
            self.wfile.write(answer["body"])

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()

        def serve(body, status=200, missing=0):
            answer.update(body=body, status=status, missing=missing)
            return f"http://127.0.0.1:{server.server_port}/prices"

        yield serve
        server.shutdown()


def new_rate():
    rates = Prices().rates("claude-new-9-20270101", "", "", 0, 0)
    return rates and rates.input


def test_an_update_brings_new_models_and_bands(serve):
    assert new_rate() is None
    update.download(serve(with_new_model()))
    assert new_rate() == 7_000_000
    assert 77_000 in Prices().bands


def test_a_download_of_the_same_data_gives_the_shipped_lines(serve):
    update.download(serve(PUBLISHED.encode()))
    is_same = (
        Path(updated_path()).read_bytes().split(b"\n")[2:] == Path(SHIPPED).read_bytes().split(b"\n")[2:]
    )
    assert is_same


def test_bad_or_cut_data_changes_nothing(serve):
    update.download(serve(with_new_model()))
    stored = Path(updated_path()).read_bytes()
    newer = with_new_model(8)
    answers = [
        (newer[: len(newer) // 2],),
        (newer, 200, 10),
        (newer, 503),
        (b"",),
        (b"[]",),
        (b"{}",),
        (b"<html>Sign in</html>",),
        (b"[" * 100_000,),
        (json.dumps(json.loads(newer)[:3]).encode(),),
        (with_new_model(-1),),
        (with_new_model("cheap"),),
        (with_new_model(name="two\nlines"),),
    ]
    for answer in answers:
        with pytest.raises(TokenbookError, match="have not been changed"):
            update.download(serve(*answer))
    assert new_rate() == 7_000_000
    assert [file.read_bytes() == stored for file in Path(updated_path()).parent.iterdir()] == [True]


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[: len(content) // 2],
        lambda content: b"",
        lambda content: content.replace(b"input_mtok=3", b"input_mtok=4"),
        lambda content: content.replace(b"format=2", b"format=1"),
        lambda content: content.replace(b"date=2999", b"date=2001"),
    ],
    ids=["cut", "empty", "edited", "another format", "older than the shipped one"],
)
def test_a_stored_table_that_is_unfit_gives_way_to_the_shipped_one(damage):
    path = Path(updated_path())
    path.parent.mkdir(parents=True)
    path.write_bytes(installed_table(date(2999, 1, 1)))
    assert Prices().data_date == date(2999, 1, 1)
    path.write_bytes(damage(path.read_bytes()))
    assert Prices().table.path == SHIPPED


def test_a_newer_installed_genai_prices_is_noticed_and_can_be_taken():
    old = Table(Path(SHIPPED).read_bytes().replace(b"source=genai-prices 0.", b"source=genai-prices 0.0."))
    assert update.newer_installed(old)
    assert update.newer_installed(update.from_installed()) is None
    assert Prices().table.path == updated_path()


def test_a_folder_that_cannot_be_written_is_a_clear_error(tmp_path):
    (tmp_path / "data").write_text("a file")
    with pytest.raises(TokenbookError, match="Could not write"):
        update.from_installed()


def test_the_command_updates_and_reports_a_failure(cli, serve):
    assert cli.json("prices", "update", "--url", serve(with_new_model()))["added"] == [
        "anthropic/claude-new-9"
    ]
    assert "404" in cli.run("prices", "update", "--url", serve(b"", 404), status=1).err
    assert cli.json("prices", "claude-new-9")["input"] == "7"
