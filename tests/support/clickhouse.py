"""The real ClickHouse engine (chdb) behind a small HTTP front on loopback, so that the real client is used.

chdb opens no port. The front takes one password for every user, and runs each request as that user on a
connection of its own, so requests do run at the same time and the engine enforces its grants.

In a conftest.py: `from tests.support.clickhouse import clickhouse, clickhouse_url  # noqa: F401`.
"""

import base64
import itertools
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

PASSWORD = "canary-clickhouse-password"
CLUSTER = "solo"
_NOT_SETTINGS = {
    "query",
    "database",
    "query_id",
    "session_id",
    "wait_end_of_query",
    "client_protocol_version",
}
# The cluster's one shard is this engine, which Distributed tables reach without a connection.
_CONFIG = """<clickhouse>
<tcp_port>{port}</tcp_port>
<remote_servers><{cluster}><shard>
    <replica><host>127.0.0.1</host><port>{port}</port></replica>
</shard></{cluster}></remote_servers>
<users_config>{folder}/users.xml</users_config>
<access_control_path>{folder}/access</access_control_path>
<access_control_improvements><allow_impersonate_user>1</allow_impersonate_user></access_control_improvements>
</clickhouse>"""
_USERS = """<clickhouse><profiles><default/></profiles><users><default>
<password/><profile>default</profile><access_management>1</access_management>
</default></users></clickhouse>"""


class ClickHouse:
    """`with ClickHouse() as server:` starts an empty engine in its own process, and removes it after."""

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="tokenbook-ch-"))
        self._numbers = itertools.count()
        self._process = subprocess.Popen(
            [sys.executable, "-P", __file__, self.folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.pid, self.port = self._process.pid, int(self._process.stdout.readline())
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.communicate()
        shutil.rmtree(self.folder)

    def url(self, database="default"):
        return f"clickhouse://default:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"test_{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name}")
        return self.url(name)

    def sql(self, statement, url=None):
        """The answer as tab-separated text, as the user and from the database that `url` names."""
        parts = urlsplit(url or self.url())
        login = base64.b64encode(f"{parts.username}:{PASSWORD}".encode()).decode()
        address = f"http://127.0.0.1:{self.port}/?database={parts.path[1:]}"
        request = urllib.request.Request(address, statement.encode(), {"Authorization": f"Basic {login}"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return answer.read().decode().strip()


class _Front(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        user, _, password = base64.b64decode(self.headers["Authorization"].split()[1]).decode().partition(":")
        if (body := self._body()) is None:
            self.close_connection = True
        elif password != PASSWORD:
            self._answer(403, b"Code: 516. DB::Exception: Authentication failed. (AUTHENTICATION_FAILED)")
        else:
            try:
                self._answer(200, self._run(user, dict(parse_qsl(urlsplit(self.path).query)), body.decode()))
            except RuntimeError as error:
                self._answer(500, str(error).encode())

    def _body(self):
        size = int(self.headers["Content-Length"] or 0)
        return body if len(body := self.rfile.read(size)) == size else None

    def _run(self, user, options, body):
        statement = f"{options.get('query', '')}\n{body}".strip()
        output = "TabSeparated"
        if named := re.search(r"\sFORMAT (\w+)$", statement[-40:]):
            statement, output = statement[: -len(named[0])], named[1]
        connection = self.server.connect()
        try:
            if user != "default":
                connection.query(f"EXECUTE AS {user}")
            if "database" in options:
                connection.query(f"USE {options['database']}")
            for name in options.keys() - _NOT_SETTINGS:
                connection.query(f"SET {name} = '{options[name]}'")
            return connection.query(statement, output).bytes()
        finally:
            connection.close()

    def _answer(self, status, body):
        self.send_response(status)
        if status != 200:
            self.send_header(
                "X-ClickHouse-Exception-Code", "".join(re.findall(r"^Code: (\d+)", body.decode()))
            )
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def _serve(folder):
    import chdb

    ThreadingHTTPServer.request_queue_size = 128
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Front)
    server.handle_error = lambda *_: None  # A killed pusher leaves a broken pipe.
    (folder / "config.xml").write_text(
        _CONFIG.format(port=server.server_port, cluster=CLUSTER, folder=folder)
    )
    (folder / "users.xml").write_text(_USERS)
    server.connect = lambda: chdb.connect(f"{folder}/data?config-file={folder}/config.xml")
    server.keeps_engine_open = server.connect()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()  # Ends with the process that started it.
    os._exit(0)


@pytest.fixture(scope="session")
def clickhouse():
    with ClickHouse() as server:
        yield server


@pytest.fixture
def clickhouse_url(clickhouse):
    return clickhouse.new_database()


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
