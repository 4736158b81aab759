"""Model and provider names as they are logged, to the names that prices are listed under.

Only known decorations come off, so that a name which merely resembles a listed one finds nothing.
There are no regular expressions here: compiling them would take longer than all the look-ups of a run.
"""

from collections.abc import Collection

MAX_LENGTH = 500
# Marks a listed name whose snapshots and previews share its price.
FAMILY = "*"
# Has entries only where its price differs from that of the Gemini API, which is `google`.
VERTEX = "vertex"

_PROVIDER_ALIASES = {
    "amazon": "aws", "bedrock": "aws", "copilot": "github-copilot", "gemini": "google", "vertex": "google",
    "vertexai": "google", "xai": "x-ai", "moonshot": "moonshotai", "mistralai": "mistral", "z-ai": "zai",
    "zhipu": "zhipuai", "bigmodel": "zhipuai", "togetherai": "together", "voyage": "voyageai",
    "dashscope": "alibaba", "bailian": "alibaba",
}  # fmt: skip
# What plans and agents call a model that its maker lists under another name.
_ALIASES = {
    "k3": "kimi-k3", "k3-256k": "kimi-k3", "k2p5": "kimi-k2-5", "k2p6": "kimi-k2-6",
    "gemini-3-flash": "gemini-3-flash-preview", "gemini-3-pro": "gemini-3-pro-preview",
    "gemini-3-1-pro": "gemini-3-1-pro-preview",
}  # fmt: skip
# These makers sell some models in dollars only through OpenRouter, under this vendor's name.
_VENDORS = {"glm": "z-ai", "mimo": "xiaomi"}
_BEDROCK_REGIONS = {"global", "us", "us-gov", "eu", "apac", "au", "ca", "in", "jp"}
_BEDROCK_VENDORS = {
    "amazon", "anthropic", "cohere", "deepseek", "google", "meta", "minimax", "mistral", "moonshot",
    "moonshotai", "nvidia", "openai", "qwen", "writer", "xai", "zai",
}  # fmt: skip
_SHAPE = str.maketrans("123456789", "000000000")
# Endings are shapes: a 0 stands for any digit.
_CONTEXT_SIZES = ("[0m]", "[000k]", "-0m-internal")
_BEDROCK_VERSIONS = (":000k", ":0", "-v0")
_RELEASES = ("-00000000", "-0000-00-00", "@00000000", "@000", "@default", "@latest", "-latest")
_SNAPSHOTS = ("-00-0000", "-00-00", "-0000", "-000", "-preview", "-exp", "-customtools", "-thinking")


def key(name: str) -> str:
    """`Claude-Sonnet-4.5` and `claude-sonnet-4-5` are one name."""
    return name.strip().lower().replace(".", "-")


def provider_id(logged: str, known: Collection[str]) -> str:
    """`openai-codex` is `openai` and `amazon-bedrock` is `aws`. A name that is not known gives ""."""
    name = key(logged)
    for word in (name, *name.replace("_", "-").replace(":", "-").replace(" ", "-").split("-")):
        if (found := _PROVIDER_ALIASES.get(word, word)) in known:
            return found
    return ""


def is_vertex(provider: str) -> bool:
    return VERTEX in provider.lower()


def _without(name: str, endings: tuple[str, ...]) -> str:
    shape = name.translate(_SHAPE)
    return next((name[: -len(ending)] for ending in endings if shape.endswith(ending)), name)


def _bedrock_forms(name: str) -> list[str]:
    """For `us.anthropic.claude-x`: itself, `anthropic.claude-x` and `claude-x`. Else nothing."""
    region, _, rest = name.partition(".")
    if region not in _BEDROCK_REGIONS:
        rest = name
    vendor, _, model = rest.partition(".")
    if vendor not in _BEDROCK_VENDORS or not model:
        return []
    # An id with no region has the regional price, which is above the global one.
    return [name, model] if region == "global" else [name, rest, model]


def _undecorated(name: str, on_bedrock: bool) -> list[str]:
    """The name, then what is left as each decoration comes off its end."""
    forms = [name, name := _without(name, _CONTEXT_SIZES).removesuffix("-1m")]
    if name.startswith("ft:"):  # ft:base-model:organisation:label:id
        forms.append(name := ":".join(name.split(":")[:2]))
    if name.startswith("grok-"):
        forms.append(name := name.removesuffix("-build"))
    if on_bedrock:
        forms += [name := _without(name, (ending,)) for ending in _BEDROCK_VERSIONS]
    if name.translate(_SHAPE).endswith("-00000000"):  # Gateways write OpenAI's dates without dashes.
        forms.append(f"{name[:-4]}-{name[-4:-2]}-{name[-2:]}")
    forms.append(undated := _without(name, _RELEASES))
    if "@" in name[len(undated) :]:  # Vertex: claude-3-5-sonnet-v2@20241022
        forms.append(_without(undated, ("-v0",)))
    return forms


class ModelName:
    """What a logged model name may be listed as, and what it says about who bills for it."""

    __slots__ = ("bare", "families", "forms", "platform", "prefixes")

    def __init__(self, logged: str) -> None:
        is_name = len(logged) <= MAX_LENGTH and FAMILY not in logged
        path = logged.strip().lower().split("/") if is_name else [""]
        bedrock = _bedrock_forms(path[-1])
        names = ["/".join(path[start:]) for start in range(len(path))] + bedrock
        forms = [key(form) for name in names for form in _undecorated(name, bool(bedrock))]
        name = self.bare = forms[-1]
        if name in _ALIASES:
            forms.append(_ALIASES[name])
        if vendor := _VENDORS.get(name.partition("-")[0]):
            forms.append(f"{vendor}/{name}")
        self.forms = list(dict.fromkeys(forms))  # The most specific first.
        self.prefixes = path[:-1]
        self.platform = "aws" if bedrock else "google" if "@" in path[-1] else ""
        self.families = []
        while (shorter := _without(name, _SNAPSHOTS)) != name:
            self.families.append((name := shorter) + FAMILY)
