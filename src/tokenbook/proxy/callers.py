"""What a request says about its caller: whether it may be served, its labels, and which agent sent it."""

import re
from collections.abc import Mapping
from functools import lru_cache
from hmac import compare_digest
from urllib.parse import unquote, urlsplit

from tokenbook.capture.exchange import holds_key
from tokenbook.proxy.refusals import Refusal
from tokenbook.sources.registry import all_sources
from tokenbook.usage.loopback import is_loopback

LABELS_HEADER = "X-Tokenbook-Labels"
TOKEN_HEADER = "X-Tokenbook-Token"
AGENT_HEADER = "X-Tokenbook-Agent"
_PRODUCTS = {"factory": "droid"}
_SYSTEM_PROMPTS = {
    b'"You are Cline,': "cline",
    b'"You are Hermes Agent': "hermes",
    b'"You are a summarization agent creating a context checkpoint': "hermes",
    b'"You are Kimi Code CLI': "kimi",
    b"assistant running inside OpenClaw.": "openclaw",
}
_CLINE_TOOL = b'"search_codebase"'  # Its subagents have that too, with any prompt.
_SESSION_HEADERS = ("x-claude-code-session-id", "session-id", "session_id", "x-session-id")


def _names_loopback(authority: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{authority}").hostname or "")
    except ValueError:
        return False


def refuse_web_pages(headers: Mapping[str, str], any_host: bool) -> None:
    """A page on any site can post to loopback, or have its own name resolve to it."""
    host = headers.get("host", "")
    if not (any_host or _names_loopback(host)):
        raise Refusal(403, "Without a token, the proxy answers only as 127.0.0.1 or localhost.")
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        raise Refusal(403, "The proxy takes no request from a web page.")


def require_token(headers: Mapping[str, str], token: str) -> None:
    if not compare_digest(headers.get(TOKEN_HEADER, "").encode(errors="replace"), token.encode()):
        raise Refusal(401, f"Send the proxy's token in the header {TOKEN_HEADER}.")


def labels_of(lines: list[str], headers: Mapping[str, str]) -> dict[str, str]:
    labels = {}
    for pair in filter(str.strip, ",".join(lines).split(",")):
        name, equals, value = (unquote(part).strip(' \t"') for part in pair.partition("="))
        if not equals or "=" in value:  # Dropping `a=b; c=d` would take the call out of its budget.
            raise Refusal(400, f"{LABELS_HEADER} takes pairs, as in: feature=search, customer=c42")
        if holds_key(name, headers) or holds_key(value, headers):
            raise Refusal(400, f"{LABELS_HEADER} holds the request's key, which is never stored.")
        labels[name] = value
    return labels


@lru_cache(maxsize=256)
def _source_named(product: str) -> str | None:
    """As in claude-cli/2.1, codex_exec/0.177, GeminiCLI/0.72 and QwenCode/0.35."""
    word = re.split("[^a-z]", product.lower())[0]
    names = (product, word, word.removesuffix("cli"), word.removesuffix("code"), _PRODUCTS.get(word))
    return next((name for name in names if name in all_sources()), None)


def _source_behind_sdk(headers: Mapping[str, str], body: bytes) -> str | None:
    """These leave their SDK's User-Agent as it is. After a wrong guess no log has the call, so it counts."""
    if "x-initiator" in headers:
        return "copilot"
    if headers.get("user-agent", "").startswith("ai-sdk") and _CLINE_TOOL in body:
        return "cline"
    return next((source for words, source in _SYSTEM_PROMPTS.items() if words in body), None)


def agent_of(headers: Mapping[str, str], body: bytes) -> tuple[str | None, str | None]:
    """The source whose logs may hold this request too, and the session that it names."""
    if AGENT_HEADER in headers and not _source_named(headers[AGENT_HEADER]):
        raise Refusal(400, f"{AGENT_HEADER} takes one of {', '.join(sorted(all_sources()))}.")
    agent = _source_named(headers.get(AGENT_HEADER) or headers.get("user-agent", ""))
    agent = agent or _source_behind_sdk(headers, body)
    return agent, agent and next((headers[name] for name in _SESSION_HEADERS if name in headers), None)
