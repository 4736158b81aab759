"""The one HTML document, served or saved. Its policy lets it run its own scripts, by hash, and no others."""

import re
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

# Each comes after those that it imports.
_MODULES = (
    "format", "dom", "days", "sums", "data", "answers", "state", "theme", "csv", "tables", "charts",
    "measures", "dates", "controls", "titles", "session_links", "sessions", "advice", "summary", "budgets",
    "notices", "empty", "periods", "spend", "calendar", "cache", "rankings", "limits", "tools", "calls",
    "team", "timeline", "tabs", "main",
)  # fmt: skip
_LICENCES = ("chart.js", "kurkle-color", "chartjs-adapter-date-fns", "date-fns")


class Page:
    def __init__(self, *, served: bool) -> None:
        style = _own("theme.css") + _own("layout.css") + _own("panels.css")
        library, script = _chart_library(), _script()
        self.policy = (
            f"default-src 'none'; script-src {_hash(library)} {_hash(script)}; style-src {_hash(style)}; "
            "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
        ) + "; connect-src 'self'" * served
        values = {"policy": self.policy, "style": style, "library": library, "script": script}
        self._before, self._after = (
            re.sub(r"{{(\w+)}}", lambda slot: values[slot[1]], half)
            for half in _own("page.html").split("{{data}}")
        )

    def holding(self, data: str) -> bytes:
        """`data` is from `packing.as_json`."""
        return f"{self._before}{data}{self._after}".encode()


def _own(name: str) -> str:
    return files("tokenbook.web").joinpath("static", name).read_text("utf-8")


def _script() -> str:
    """The modules as one, since a saved page has no files to import. So they must not share a name."""
    joined = "\n".join(_own(f"{name}.js") for name in _MODULES)
    return re.sub(r'^import [^;]+";\n|^export ', "", joined, flags=re.MULTILINE)


def _chart_library() -> str:
    """Chart.js, under the licences that must travel with each copy."""
    package = files("chartkick")
    notices = (
        f"/*! {name}\n{package.joinpath('licenses', f'LICENSE-{name}.txt').read_text('utf-8')}*/\n"
        for name in _LICENCES
    )
    return "".join(notices) + package.joinpath("django/static/chartkick/Chart.bundle.js").read_text("utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
