"""A real nginx of our own, on loopback."""

import socket
import subprocess
import time
from contextlib import contextmanager, suppress

from tests.support.programs import free_port, installed


@contextmanager
def nginx(folder, locations):
    """Yields its port."""
    port, settings = free_port(), folder / "nginx.conf"
    drafts = "".join(
        f"{kind}_temp_path {folder}/{kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    settings.write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}}\n"
        f"http {{ access_log off; {drafts} server {{ listen 127.0.0.1:{port}; {locations} }} }}\n"
    )
    with subprocess.Popen([installed("nginx", "nginx"), "-e", "stderr", "-c", settings]) as process:
        try:
            deadline = time.monotonic() + 60
            while True:
                assert process.poll() is None and time.monotonic() < deadline, "nginx did not start"
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.02)
            yield port
        finally:
            process.kill()
