"""Who serves models at a host, and which requests come from a provider's SDK."""

import re
import sys
from collections.abc import Mapping
from functools import lru_cache

# By the last three labels of a host, or else the last two. The names are those of the price table.
_DOMAINS = {
    "openai.com": "openai", "anthropic.com": "anthropic", "googleapis.com": "google", "x.ai": "xai",
    "openrouter.ai": "openrouter", "azure.com": "azure", "amazonaws.com": "aws", "api.aws": "aws",
    "claude.googleapis.com": "anthropic", "api.arcee.ai": "arcee", "api.avian.io": "avian",
    "inference.baseten.co": "baseten", "cerebras.ai": "cerebras", "cohere.ai": "cohere",
    "cohere.com": "cohere", "deepseek.com": "deepseek", "api.doubleword.ai": "doubleword",
    "fireworks.ai": "fireworks", "groq.com": "groq", "router.huggingface.co": "huggingface",
    "api.meta.ai": "meta", "minimax.io": "minimax", "minimaxi.com": "minimax", "mistral.ai": "mistral",
    "moonshot.ai": "moonshotai", "moonshot.cn": "moonshotai", "api.novita.ai": "novita",
    "perplexity.ai": "perplexity", "together.ai": "together", "together.xyz": "together",
    "voyageai.com": "voyageai", "z.ai": "zai", "bigmodel.cn": "zhipuai",
}  # fmt: skip
# The clouds also host mail, queues and their customers' own APIs.
_CLOUD_MODELS = {
    "google": re.compile(r"^(?:generativelanguage|(?:[\w-]+-)?aiplatform)\."),
    "aws": re.compile(r"(?:^|\.)(?:bedrock-(?:agent-)?runtime|bedrock-mantle|aws-external-anthropic)[.-]"),
    "azure": re.compile(r"\.(?:openai|ai|cognitiveservices)\.azure\.com$"),
}
_VERTEX_REGION = re.compile(
    r"^(?!global-)[\w-]+-aiplatform\.|/locations/(?!global/)[^/]+/(?:publishers|endpoints)/"
)


def provider_at(host: str) -> str | None:
    labels = host.split(".")
    return _DOMAINS.get(".".join(labels[-3:])) or _DOMAINS.get(".".join(labels[-2:]))


def region_of(host: str, path: str) -> str:
    """As `tier_of` takes it. The price table knows which models cost more there."""
    if host.endswith(".api.openai.com"):
        region = host.partition(".")[0]
        return region if region in ("us", "eu") else "regional"
    return "regional" if _VERTEX_REGION.search(host + path) else ""


@lru_cache(maxsize=1024)
def serves_models(host: str) -> bool:
    provider = provider_at(host)
    return bool(_CLOUD_MODELS[provider].search(host) if provider in _CLOUD_MODELS else provider)


def is_from_sdk(headers: Mapping[str, str]) -> bool:
    """Whether openai, anthropic, google-genai or LiteLLM made the request. `headers` ignores case."""
    if "anthropic-version" in headers:
        return True
    if "x-goog-api-client" in headers:
        return "google-genai-sdk/" in headers["x-goog-api-client"]
    agent = headers.get("user-agent", "")
    if agent.startswith("litellm/") or "OpenAI/Python" in agent:
        return True
    # Frameworks replace the user agent. Many other APIs' SDKs send this header, with versions of their own.
    name = "x-stainless-package-version"
    return name in headers and headers[name] == getattr(sys.modules.get("openai"), "__version__", None)
