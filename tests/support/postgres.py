"""A real PostgreSQL server of our own, and a real PgBouncer, on loopback, for tests and benchmarks.

In a conftest.py: `from tests.support.postgres import postgres, postgres_url  # noqa: F401`.
"""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

from tests.support.programs import free_port, installed

PASSWORD = "canary-database-password"


def programs():
    """The folder that holds initdb and postgres."""
    return installed("postgresql", "postgres").resolve().parent


class Postgres:
    """`with Postgres() as server:` makes a new cluster, starts it, and removes it afterwards."""

    def __init__(self, fsync=True):
        """Without fsync it is quicker, and still loses nothing unless the machine itself goes down."""
        self._fsync = fsync
        # Not under pytest's folder, which the server's user cannot enter when the tests run as root.
        self.folder = Path(tempfile.mkdtemp(prefix="tokenbook-pg-"))
        self.data = self.folder / "data"
        self._user = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            import pwd

            nobody = pwd.getpwnam("nobody")
            self._user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
        self.port = free_port()
        self._process = None
        self._numbers = itertools.count()

    def __enter__(self):
        password = self.folder / "password"
        password.write_text(PASSWORD)
        password.chmod(0o644)
        options = ["--username=tokenbook", f"--pwfile={password}", "--auth=scram-sha-256", "--no-sync"]
        command = [programs() / "initdb", *options, "--encoding=UTF8", "--locale=C", self.data]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd=self.folder, **self._user)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def url(self, database="postgres"):
        return f"postgresql://tokenbook:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of a new, empty database."""
        name = f"test_{next(self._numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self):
        command = [
            programs() / "postgres",
            "-D",
            self.data,
            "-h",
            "127.0.0.1",
            "-p",
            str(self.port),
            "-k",
            "",
        ]
        command += [] if self._fsync else ["-F"]
        self._process = self._serve(command, self.url())

    def _serve(self, command, url):
        log = self.folder / "log"
        with log.open("ab") as output:
            process = subprocess.Popen(command, stdout=output, stderr=output, cwd=self.folder, **self._user)
        deadline = time.monotonic() + 60
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(psycopg.OperationalError):
                psycopg.connect(url, connect_timeout=5).close()
                return process
            time.sleep(0.03)
        process.kill()
        raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")

    @contextmanager
    def pooled(self, url, sessions):
        """`url` by way of PgBouncer in transaction mode, which lends this many sessions, each in turn."""
        port, users, settings = free_port(), self.folder / "users", self.folder / "pgbouncer.ini"
        users.write_text(f'"tokenbook" "{PASSWORD}"\n')
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = scram-sha-256\nauth_file = {users}\n"
            f"pool_mode = transaction\ndefault_pool_size = {sessions}\nserver_round_robin = 1\n"
        )
        for file in (users, settings):
            file.chmod(0o644)
        url = url.replace(f":{self.port}/", f":{port}/")
        with self._serve([installed("pgbouncer", "pgbouncer"), settings], url) as process:
            try:
                yield url
            finally:
                process.kill()

    def stop(self):
        """Stops at once, with no checkpoint: the next start recovers as after a crash."""
        if self._process and self._process.poll() is None:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait(60)

    def restart(self):
        self.stop()
        self.start()

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Sockets stay open and nothing answers, as behind a dead network link."""
        server = self._process.pid
        os.kill(server, signal.SIGSTOP)
        # Each backend leads a process group of its own, so they are found by their parent.
        listing = subprocess.run(["ps", "-A", "-o", "pid=,ppid="], capture_output=True, text=True, check=True)
        pairs = (map(int, line.split()) for line in listing.stdout.splitlines())
        backends = [pid for pid, parent in pairs if parent == server]
        try:
            _signal_each(backends, signal.SIGSTOP)
            yield
        finally:
            _signal_each([*backends, server], signal.SIGCONT)


def _signal_each(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


@pytest.fixture(scope="session")
def postgres():
    with Postgres(fsync=False) as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    url = postgres.new_database()
    yield url
    # Now, because files that have not yet reached the disk are far quicker to delete.
    with psycopg.connect(postgres.url(), autocommit=True) as connection:
        connection.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")
