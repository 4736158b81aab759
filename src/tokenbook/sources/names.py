"""Names that several agents leave out or spell in their own ways."""

import os
import re
from functools import lru_cache

UNKNOWN_MODEL = "unknown"

_MAKERS = {
    "anthropic": r"claude",
    "openai": r"gpt|codex|o\d",
    "google": r"gemini|gemma",
    "xai": r"grok",
    "alibaba": r"qwen",
    "moonshot": r"kimi",
    "zai": r"glm",
    "deepseek": r"deepseek",
    "minimax": r"minimax",
    "mistral": r"mistral|codestral|devstral",
}


@lru_cache(maxsize=1024)
def provider_of(model: str) -> str:
    """The model's maker, for logs that name no provider."""
    name = model.lower()
    return next((maker for maker, family in _MAKERS.items() if re.search(rf"(^|[/.:])({family})", name)), "")


@lru_cache(maxsize=64)
def tier_of(logged: str | None, region: str = "") -> str:
    """`region` is one that may cost more: "us", "eu" or "regional"."""
    tier = "" if logged in ("standard", "default", "auto") else logged
    return "+".join(filter(None, (tier, region)))


def session_of(path: str) -> str:
    """The session of a log that names none."""
    return os.path.basename(path).partition(".jsonl")[0].encode(errors="replace").decode()


def repository_of(url: str) -> str:
    """`host/owner/name`, the same for the SSH and HTTPS forms. "" for a local path, or any other form.

    A remote can hold a password in many ways, so only what is known to be a host and a path is kept.
    """
    url = re.sub(r"^(?!ext::)[\w+.-]+::", "", url.strip())  # A helper, such as gcrypt, wraps a URL.
    host = r"[\w+]+://(?:.*@)?([\w.-]+)(?::\d*)?/|(?:[^/]*@)?([\w.-]{2,}):(?!//)"
    found = len(url) <= 2048 and re.fullmatch(rf"(?s)(?:{host})([\w./~%+ -]+)(?:[?#][^@]*)?", url)
    if not found or url.startswith("file:"):
        return ""
    return f"{found[1] or found[2]}/{found[3].strip('/').removesuffix('.git')}".lower()
