"""Each agent: its package, the settings that point it at the provider, and its turns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from rig.wire import Json, Step

PORT = 8400
URL = f"http://127.0.0.1:{PORT}"
SONNET = "claude-sonnet-4-6"  # OpenCode and Kilo run only a model that their own list has.


class Turn:
    """A shell command, and the provider's script for it. With `typed`, it runs in a terminal."""

    def __init__(
        self, name: str, command: str, *steps: Step, typed: Sequence[str] = (), requests: int = 1
    ) -> None:
        self.name, self.command, self.steps, self.typed = name, command, steps, typed
        self.requests = requests  # With fewer, the turn did not do what its name says.


@dataclass
class Agent:
    package: str
    turns: Sequence[Turn]
    pip: Sequence[str] = ()  # What to ask pip for. Without it, the package is npm's.
    programs: str = ".bin"  # The folder of its command, within node_modules.
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str | Json] = field(default_factory=dict)  # Within the home.
    session: str = ""  # Finds the first session's id in the output, which later turns get as $SESSION.


def _rounds(tool: str, **more: object) -> list[Step]:
    return [Step(tool, {"command": command, **more}) for command in ("ls", "ls missing")]


def _full(tokens: int, step: Step) -> Step:
    """The same step, with a prompt so large that the agent compacts it."""
    return replace(step, usage={"cache_read": tokens})


def _opencode(name: str, package: str, run: str) -> Agent:
    provider = {"anthropic": {"options": {"baseURL": f"{URL}/v1", "apiKey": "dummy"}}}
    settings = {
        "permission": {"*": "allow"},
        "model": f"anthropic/{SONNET}",
        "provider": provider,
        "snapshot": False,
    }
    rounds = _rounds("bash", description="list")
    return Agent(
        package,
        programs=f"{package}/bin",
        env={f"{name.upper()}_DISABLE_{what}": "1" for what in ("MODELS_FETCH", "AUTOUPDATE")},
        files={f".config/{name}/{name}.json": settings},
        session=r'"sessionID":"(\w+)"',
        turns=[
            Turn("tools", f"{run} --format json hi", *rounds),
            Turn("resume", f"{run} -s $SESSION again"),
            Turn(
                "subagent", f"{run} -s $SESSION delegate", Step("task", _TASK | {"subagent_type": "general"})
            ),
            Turn("fork", f"{run} -s $SESSION --fork fork"),
            Turn("compaction", f"{run} -s $SESSION more", _full(990_000, rounds[0]), requests=3),
        ],
    )


_TASK: Json = {"description": "look", "prompt": "look"}
_IN_FOREGROUND = _TASK | {"run_in_background": False}
_SNAPSHOT = Step(text="<state_snapshot>short</state_snapshot>", side=True, when="state_snapshot")
_CLAUDE = "claude -p --output-format json --allowedTools Bash,Agent"
_CODEX_LS = Step("exec", "text(await tools.exec_command({cmd: 'ls'}));")
_GEMINI_SETTINGS = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
_TELEMETRY = {"enabled": True, "target": "local", "logPrompts": False, "outfile": "$HOME/telemetry.log"}
_TEAM = {"namespace": "collaboration"}
_PI = f"pi --model anthropic/{SONNET}"
_COPILOT = "copilot --allow-all"
_CLINE = "cline --auto-approve true"
_CLINE_RESUMED = f"{_CLINE} -i --id $(ls ~/.cline/data/sessions | head -1)"
_OPENCLAW = "openclaw agent --agent main"
_HERMES = "hermes chat --yolo"
_DROID = f"droid exec --auto medium -o json -m custom:{SONNET}-0"
_KIMI_SETTINGS = f"""default_model = "sonnet"
providers.a = {{ type = "anthropic", base_url = "{URL}", api_key = "dummy" }}
models.sonnet = {{ provider = "a", model = "{SONNET}", max_context_size = 200000 }}
"""

AGENTS = {
    "claude": Agent(
        "@anthropic-ai/claude-code",
        programs="@anthropic-ai/claude-code-linux-x64",
        env={"ANTHROPIC_BASE_URL": URL, "ANTHROPIC_API_KEY": "dummy"},
        turns=[
            Turn("tools", f"{_CLAUDE} -- hi", *_rounds("Bash")),
            Turn("resume", f"{_CLAUDE} -c -- again"),
            Turn("subagent", f"{_CLAUDE} -c -- delegate", Step("Agent", _IN_FOREGROUND), requests=3),
            Turn("fork", f"{_CLAUDE} -c --fork-session -- fork"),
            Turn("compaction", f"{_CLAUDE} -c -- /compact"),
        ],
    ),
    "codex": Agent(
        "@openai/codex",
        env={"DUMMY_KEY": "dummy"},
        files={
            ".codex/config.toml": f"""model_provider = "mock"
sandbox_mode = "danger-full-access"
model_providers.mock = {{ name = "OpenAI", base_url = "{URL}/v1", env_key = "DUMMY_KEY" }}
"""
        },
        session=r'"thread_id":"([\w-]+)"',
        turns=[
            Turn("tools", "codex exec --json hi", _CODEX_LS, _CODEX_LS),
            Turn("resume", "codex exec --json resume $SESSION again"),
            Turn(
                "subagent",
                "codex exec --json resume $SESSION delegate",
                Step("spawn_agent", {"task_name": "one", "message": "look"}, item=_TEAM),
                Step("wait_agent", item=_TEAM, when='"output":"...task_name'),  # Only the parent has this.
                requests=4,
            ),
            Turn("fork", "codex exec --json fork $SESSION fork"),
            Turn(
                "compaction",
                "codex exec --json resume $SESSION more",
                _full(250_000, _CODEX_LS),
                Step(side=True, item={"type": "compaction", "encrypted_content": "x"}),
                requests=3,
            ),
            Turn("review", "codex exec --json review --uncommitted"),
        ],
    ),
    "gemini": Agent(
        "@google/gemini-cli",
        env={"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": URL, "GEMINI_CLI_TRUST_WORKSPACE": "true"},
        files={".gemini/settings.json": _GEMINI_SETTINGS},
        turns=[
            Turn("tools", "gemini --yolo -p hi", *_rounds("run_shell_command")),
            Turn("resume", "gemini -r latest -p again"),
            Turn(
                "subagent",
                "gemini --yolo -r latest -p delegate",
                Step("invoke_agent", {"agent_name": "generalist", "prompt": "look"}),
                Step("complete_task", {"result": {"response": "done"}}),
            ),
            Turn("fork", 'gemini --session-file "$(ls -S ~/.gemini/tmp/*/chats/*.jsonl | head -1)" -p fork'),
            Turn("compaction", "gemini -r latest", _SNAPSHOT, typed=["/compress", "/quit"]),
        ],
    ),
    "qwen": Agent(
        "@qwen-code/qwen-code",
        env={"OPENAI_API_KEY": "dummy", "OPENAI_BASE_URL": f"{URL}/v1", "OPENAI_MODEL": "qwen3-coder-plus"},
        files={".qwen/settings.json": {"security": {"auth": {"selectedType": "openai"}}}},
        turns=[
            Turn("tools", "qwen --yolo -p hi", *_rounds("run_shell_command")),
            Turn("resume", "qwen -c -p again"),
            Turn(
                "subagent",
                "qwen --yolo -c -p delegate",
                Step("agent", _IN_FOREGROUND | {"subagent_type": "general-purpose"}),
                requests=3,
            ),
            Turn("fork", "qwen -c --fork-session -p fork"),
            Turn("compaction", "qwen -c -p /compress", _SNAPSHOT),
        ],
    ),
    "pi": Agent(
        "@earendil-works/pi-coding-agent",
        env={"ANTHROPIC_API_KEY": "dummy", "PI_OFFLINE": "1"},
        files={
            ".pi/agent/models.json": {"providers": {"anthropic": {"baseUrl": URL}}},
            ".pi/agent/settings.json": {"compaction": {"keepRecentTokens": 1}},
        },
        turns=[
            Turn("tools", f"{_PI} -p hi", *_rounds("bash")),
            Turn("resume", f"{_PI} -c -p again"),
            Turn("fork", f"{_PI} --fork ~/.pi/agent/sessions/*/*.jsonl -p fork"),
            Turn("compaction", f"{_PI} -c -p more", _full(995_000, Step()), requests=2),
        ],
    ),
    "opencode": _opencode("opencode", "opencode-linux-x64", "opencode run"),
    "kilo": _opencode("kilo", "@kilocode/cli-linux-x64", "kilo run --auto"),
    "copilot": Agent(
        "@github/copilot",
        env={
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_BASE_URL": URL,
            "COPILOT_PROVIDER_API_KEY": "dummy",
            "COPILOT_MODEL": "claude-sonnet-4.5",
        },
        turns=[
            Turn("tools", f"{_COPILOT} -p hi", *_rounds("bash", description="list")),
            Turn("resume", f"{_COPILOT} --continue -p again"),
            Turn(
                "subagent",
                f"{_COPILOT} --continue -p delegate",
                Step("task", _TASK | {"agent_type": "general-purpose", "name": "one", "mode": "sync"}),
                requests=3,
            ),
            Turn("compaction", f"{_COPILOT} --continue -p /compact"),
            Turn("fork", f"{_COPILOT} --continue", typed=["", "/fork", "fork", "/exit"]),
        ],
    ),
    "cline": Agent(
        "cline",
        turns=[
            Turn(
                "tools",
                f"cline auth -p openai-compatible -k dummy -m gpt-5 -b {URL}/v1 && {_CLINE} --act 'say hi'",
                *[Step("run_commands", {"commands": ["ls"]})] * 2,
            ),
            Turn("resume", _CLINE_RESUMED, typed=["again", "/exit"]),
            Turn("fork", _CLINE_RESUMED, typed=["/fork", "", "fork", "/exit"]),
            Turn("compaction", _CLINE_RESUMED, typed=["/compact", "/exit"]),
            Turn(
                "subagent",
                f"{_CLINE} --act 'delegate it'",
                Step("spawn_agent", {"systemPrompt": "look", "task": "look"}),
                requests=3,
            ),
        ],
    ),
    "openclaw": Agent(
        "openclaw",
        files={
            ".openclaw/openclaw.json": {
                "gateway": {"mode": "local", "bind": "loopback", "auth": {"mode": "token", "token": "dummy"}},
                "models": {
                    "providers": {
                        "mock": {
                            "baseUrl": URL,
                            "apiKey": "dummy",
                            "api": "anthropic-messages",
                            "models": [
                                {"id": SONNET, "name": "s", "contextWindow": 200000, "maxTokens": 8000}
                            ],
                        }
                    }
                },
                "agents": {"defaults": {"model": {"primary": f"mock/{SONNET}"}, "skipBootstrap": True}},
            }
        },
        turns=[
            Turn(
                "tools",
                "openclaw gateway run >~/gateway.txt 2>&1 & "
                f"until grep -q '] ready' ~/gateway.txt; do sleep 1; done; {_OPENCLAW} -m hi",
                *_rounds("exec"),
            ),
            Turn("resume", f"{_OPENCLAW} -m again"),
            Turn(
                "subagent",
                f"{_OPENCLAW} -m delegate && sleep 10",
                Step("tool_call", {"id": "sessions_spawn", "args": {"task": "look"}}),
                requests=3,
            ),
            Turn(
                "fork",
                "openclaw gateway call sessions.create --params "
                """'{"key": "agent:main:fork", "parentSessionKey": "agent:main:main", "fork": true}'"""
                f" && {_OPENCLAW} --session-key agent:main:fork -m fork",
            ),
            Turn("compaction", "openclaw sessions compact agent:main:main"),
        ],
    ),
    "kimi-code": Agent(
        "@moonshot-ai/kimi-code",
        files={".kimi-code/config.toml": _KIMI_SETTINGS},
        session=r"(session_[\w-]+)",
        turns=[
            Turn("tools", "kimi -p hi", *_rounds("Bash")),
            Turn("resume", "kimi -c -p again"),
            Turn("subagent", "kimi -c -p delegate", Step("Agent", _TASK), requests=3),
            Turn("fork", "kimi fork $SESSION && kimi -c -p fork"),
            Turn("compaction", "kimi -c -p more", _full(190_000, _rounds("Bash")[0]), requests=3),
        ],
    ),
    "kimi-cli": Agent(
        "kimi-cli",
        pip=["kimi-cli<1.52", "anthropic<0.90"],  # Later ones only point to Kimi Code.
        files={".kimi/config.toml": _KIMI_SETTINGS},
        turns=[
            Turn("tools", "kimi --print -p hi", *_rounds("Shell")),
            Turn("resume", "kimi --print -C -p again"),
            Turn("subagent", "kimi --print -C -p delegate", Step("Agent", _TASK), requests=3),
            Turn("fork", "kimi -C", typed=["/fork", "fork", "/exit"]),
            Turn("compaction", "kimi --print -C -p /compact"),
        ],
    ),
    "hermes": Agent(
        "hermes-agent",
        pip=["hermes-agent[anthropic]"],
        files={
            ".hermes/config.yaml": {
                "model": {
                    "provider": "custom",
                    "default": "gpt-5",
                    "base_url": f"{URL}/v1",
                    "api_key": "dummy",
                    "context_length": 200000,
                }
            }
        },
        session=r"session_id: (\w+)",
        turns=[
            Turn("tools", f"{_HERMES} -Q -q hi", *_rounds("terminal")),
            Turn("resume", f"{_HERMES} --resume $SESSION -Q -q again"),
            Turn(
                "subagent",
                f"{_HERMES} --resume $SESSION",
                Step("delegate_task", {"goal": "look"}),
                typed=["delegate", "", "/exit"],
                requests=3,
            ),
            Turn("fork", f"{_HERMES} --resume $SESSION", typed=["/branch", "fork", "/exit"]),
            Turn(
                "compaction",
                f"{_HERMES} --resume $SESSION -Q -q more",
                _full(190_000, _rounds("terminal")[0]),
                requests=3,
            ),
        ],
    ),
    "droid": Agent(
        "@factory/cli-linux-x64",
        programs="@factory/cli-linux-x64/bin",
        files={
            ".factory/settings.json": {
                "customModels": [
                    {"model": SONNET, "baseUrl": URL, "apiKey": "dummy", "provider": "anthropic"}
                ]
            }
        },
        session=r'"session_id":"([\w-]+)"',
        turns=[  # A resume needs Factory's server, and a subagent needs a daemon that is logged in.
            Turn("tools", f"{_DROID} hi", *_rounds("Execute", riskLevel="low", riskLevelReason="lists")),
            Turn("fork", f"{_DROID} --fork $SESSION fork"),
            Turn("compaction", f"{_DROID} --fork $SESSION more", _full(990_000, Step("LS")), requests=3),
        ],
    ),
}
AGENTS["gemini-telemetry"] = replace(
    AGENTS["gemini"], files={".gemini/settings.json": _GEMINI_SETTINGS | {"telemetry": _TELEMETRY}}
)
