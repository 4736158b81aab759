"""What to say when an extra is missing. tokenbook is in no registry, so its bare name will not do."""

import json
import os
import shlex
import sys
import tomllib
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

EXTRAS = {
    "clickhouse": "clickhouse-connect>=1.14",
    "postgres": "psycopg[binary]>=3.3.11",
    "proxy": "aiohttp>=3.14",
}


def missing_extra(needed_by: str, extra: str) -> str:
    """With a command for this very environment, which keeps what else it holds."""
    home, package = Path(sys.prefix), EXTRAS[extra]
    if (home / "pipx_metadata.json").exists() and home.parent.name == "venvs":  # Not of `pipx run`.
        words = ["pipx", "inject", home.name, package]
    elif (receipt := home / "uv-receipt.toml").exists() and (again := _uv_tool_install(receipt, extra)):
        words = again
    elif find_spec("pip"):
        words = [sys.executable, "-m", "pip", "install", package]
    else:
        words = ["uv", "pip", "install", "--python", sys.executable, package]
    # cmd.exe knows no single quotes.
    quoted = (f'"{word}"' if set(word) & set(" <>&") else word for word in words)
    command = " ".join(quoted) if os.name == "nt" else shlex.join(words)
    return f"{needed_by} needs the extra `{extra}`. Add it with:\n  {command}"


def _uv_tool_install(receipt: Path, extra: str) -> list[str] | None:
    """uv keeps only what its latest command names, also in an upgrade. None if a file or clone has gone."""
    tool = tomllib.loads(receipt.read_text("utf-8"))["tool"]
    words = ["uv", "tool", "install", "--compile-bytecode"]
    words += ["--python", tool["python"]] if "python" in tool else []
    for wanted in tool["requirements"]:
        is_own = wanted["name"] == "tokenbook"
        extras = ",".join(sorted({*wanted.get("extras", ()), *[extra] * is_own}))
        name = wanted["name"] + f"[{extras}]" * bool(extras)
        if recorded := distribution(wanted["name"]).read_text("direct_url.json"):
            if not (url := _url(json.loads(recorded))):
                return None
            name += f" @ {url}"
        if "editable" in wanted:
            words.append("--editable" if is_own else "--with-editable")
        elif not is_own:
            words.append("--with")
        words.append(name + wanted.get("specifier", ""))
    return words


def _url(origin: dict[str, Any]) -> str | None:
    """From what an installer wrote in direct_url.json, which holds no password."""
    url: str = origin["url"]
    if (parts := urlsplit(url)).scheme == "file" and not os.path.exists(url2pathname(parts.path)):
        return None
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}" + (f"@{vcs['requested_revision']}" if "requested_revision" in vcs else "")
    return url + (f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else "")
