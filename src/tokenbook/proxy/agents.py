"""How each agent is sent through a proxy, and the settings with which it would go round one."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tokenbook.capture.providers.reader import dig
from tokenbook.capture.sessions.command import values_of
from tokenbook.proxy.upstreams import PROVIDERS
from tokenbook.usage.errors import TokenbookError

Environment = Mapping[str, str]

_CLAUDE_POLICIES = (
    "/etc/claude-code",
    "/Library/Application Support/ClaudeCode",
    "C:/Program Files/ClaudeCode",
)
_CLAUDE_CLOUD = re.compile(r"CLAUDE_CODE_USE_(?:BEDROCK|VERTEX|FOUNDRY|MANTLE|ANTHROPIC_\w+|GATEWAY)")
_CLAUDE_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
_GEMINI_LOGIN = re.compile(r'"(?:selectedType|enforcedType|selectedAuthType)"\s*:\s*"(?!gemini-api-key")')


class Uncappable(TokenbookError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"This run cannot be capped, so it was not started. {reason}")


class Routing(NamedTuple):
    """What an agent needs beside the SDKs' variables."""

    url: str | None = None  # A base URL from its own settings,
    words: Callable[[str], Sequence[str]] = lambda _: ()  # and the arguments that replace it with another.


def _is_on(value: object) -> bool:
    return str(value).strip().lower() not in ("", "0", "false", "no", "off", "none")


def _read(path: Path, parse: Callable[[str], Any]) -> Any:
    try:
        return parse(path.read_text(encoding="utf-8-sig").strip() or ("{}" if parse is json.loads else ""))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, RecursionError):  # Not the parser's message, which can quote a key.
        raise Uncappable(f"{path} cannot be read, and could send requests elsewhere.") from None


def _here_and_above(*names: str) -> Iterator[Path]:
    return (folder / name for folder in (Path.cwd(), *Path.cwd().parents) for name in names)


def _claude_settings(words: Sequence[str], home: Path) -> Iterator[tuple[object, Any]]:
    files = [home / "settings.json", *_here_and_above(".claude/settings.json", ".claude/settings.local.json")]
    if home != Path.home() / ".claude" and Path.cwd() != Path.home():  # Those are another account's.
        files = [file for file in files if file.parent != Path.home() / ".claude"]
    for folder in map(Path, _CLAUDE_POLICIES):
        files += [folder / "managed-settings.json", *folder.glob("managed-settings.d/*.json")]
    for given in values_of(words, "--settings"):
        if not given.lstrip().startswith("{"):
            files.append(Path(given))
            continue
        try:
            yield "--settings", json.loads(given)
        except ValueError:
            raise Uncappable("--settings is not valid JSON.") from None
    for file in (*files, home / "remote-settings.json"):
        yield file, _read(file, json.loads)


def _claude(words: Sequence[str], env: Environment) -> Routing:
    if flag := next(
        (word for word in words if word in ("--remote", "--cloud", "--bg", "--background")), None
    ):
        raise Uncappable(f"With {flag}, the work is done by another process.")
    own = env.get("CLAUDE_CONFIG_DIR")
    state = Path(own or Path.home(), ".claude.json")
    places = [
        ("the environment", {"env": {name: env[name] for name in env if name != "ANTHROPIC_BASE_URL"}}),
        (state, _read(state, json.loads)),
        *_claude_settings(words, Path(own) if own else Path.home() / ".claude"),
    ]
    has_key = False
    for place, settings in places:
        variables = given if isinstance(given := dig(settings, "env"), dict) else {}
        for name, value in variables.items():
            if name in ("ANTHROPIC_BASE_URL", "ANTHROPIC_UNIX_SOCKET"):
                raise Uncappable(
                    f"{name} in {place} would take the proxy's place. "
                    "Remove it, and give a gateway as ANTHROPIC_BASE_URL in the environment."
                )
            if _CLAUDE_CLOUD.fullmatch(name) and _is_on(value):
                raise Uncappable(
                    f"{name} in {place} sends requests to a cloud, which the proxy cannot serve."
                )
        keys = [
            *map(variables.get, _CLAUDE_KEYS),
            dig(settings, "apiKeyHelper"),
            dig(settings, "primaryApiKey"),
        ]
        has_key |= any(keys)
    if not has_key:
        raise Uncappable("A Claude subscription is not billed by the request. Set ANTHROPIC_API_KEY.")
    return Routing()


def _overridden(config: dict[str, Any], settings: Iterable[str]) -> dict[str, Any]:
    """As by Codex's `-c a.b=VALUE`, where a value that is not TOML is text."""
    for setting in settings:
        key, _, text = (part.strip() for part in setting.partition("="))
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except ValueError:
            value = text.strip("\"'")
        for name in reversed(key.split(".")):
            value = {name: value}
        config = _merged(config, value)
    return config


def _merged(under: Any, over: Any) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return under | {name: _merged(under.get(name), value) for name, value in over.items()}


def _codex(words: Sequence[str], env: Environment) -> Routing:
    if {"exec", "e", "review"}.isdisjoint(words):
        raise Uncappable("Give codex exec or codex review itself: Codex takes the proxy as an argument.")
    if word := next((word for word in words if word in ("--oss", "cloud")), None):
        raise Uncappable(f"With {word}, Codex does not use its provider.")
    home = Path(env.get("CODEX_HOME") or Path.home() / ".codex")
    config = _read(Path("/etc/codex/config.toml"), tomllib.loads)
    if "--ignore-user-config" not in words:
        config = _merged(config, _read(home / "config.toml", tomllib.loads))
    for profile in values_of(words, "--profile", "-p"):
        config = _merged(config, _read(home / f"{profile}.config.toml", tomllib.loads))
    config = _overridden(config, values_of(words, "--config", "-c"))
    for policy in (Path("/etc/codex/managed_config.toml"), home / "managed_config.toml"):
        if {"model_provider", "model_providers", "openai_base_url"} & _read(policy, tomllib.loads).keys():
            raise Uncappable(f"{policy} chooses the provider, and would take the proxy's place.")

    name = str(config.get("model_provider", "openai"))
    provider = dig(config, "model_providers", name)
    if name == "openai":
        setting, url = "openai_base_url", config.get("openai_base_url")
    elif provider and re.fullmatch(r"[\w-]+", name) and not dig(provider, "aws"):
        setting, url = f"model_providers.{name}.base_url", dig(provider, "base_url")
    else:
        raise Uncappable(f"The proxy cannot serve Codex's provider {name}.")
    if name == "openai" or (dig(provider, "requires_openai_auth") and not dig(provider, "env_key")):
        login = _read(home / "auth.json", json.loads)
        has_key = dig(login, "OPENAI_API_KEY") and dig(login, "auth_mode") in (None, "apikey")
        if not (has_key or env.get("CODEX_API_KEY")):
            raise Uncappable("A ChatGPT login is not billed by the request. Set CODEX_API_KEY.")
    return Routing(
        str(url or f"{PROVIDERS['openai'].url}/v1"),
        lambda proxy: ["-c", f'model_provider="{name}"', "-c", f'{setting}="{proxy}"'],
    )


def _gemini(words: Sequence[str], env: Environment) -> Routing:
    for name in ("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA"):
        if _is_on(env.get(name, "")):
            raise Uncappable(f"{name} sends requests to Google Cloud, which the proxy cannot serve.")
    home = Path(env.get("GEMINI_CLI_HOME") or Path.home())
    system = env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or "/etc/gemini-cli/settings.json"
    for file in (Path(system), home / ".gemini/settings.json", Path(".gemini/settings.json")):
        if _GEMINI_LOGIN.search(_read(file, str) or ""):  # They may have comments, so they are not parsed.
            raise Uncappable(f"{file} chooses a Google login or Vertex. Only a Gemini API key can be capped.")
    if not env.get("GEMINI_API_KEY"):
        raise Uncappable("Only a Gemini API key can be capped. Set GEMINI_API_KEY.")
    return Routing()


def routing(agent: str, words: Sequence[str]) -> Routing:
    """For an agent with these arguments, in this environment and folder. Raises Uncappable."""
    return {"claude": _claude, "codex": _codex, "gemini": _gemini}[agent](words, os.environ)
