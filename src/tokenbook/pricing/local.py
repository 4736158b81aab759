"""Which requests ran on the user's own machine, where no one bills for tokens."""

LOCAL = "local"
# `oss` is Codex's name for a local server.
_SERVERS = ("oss", "ollama", "lmstudio", "llamacpp", "llamaserver", "llamafile", "omlx", "vllm", "hostedvllm")
# What readers put where a log names no provider. None of these makers' APIs takes a name with a tag.
_MAKERS = {"", "openai", "google", "alibaba", "moonshot", "zai", "deepseek", "minimax", "mistral"}
_MOST_BILLIONS = 120  # Larger models are far more often reached on Ollama's cloud, under the same tag.


def _is_server(name: str) -> bool:
    letters = "".join(filter(str.isalpha, name))
    return letters.startswith(_SERVERS) and not letters.endswith(("cloud", "turbo"))


def _has_size_tag(model: str) -> bool:
    """As Ollama names models: `qwen3-coder:30b`, `gemma3n:e4b` or `llama3.1:8b-instruct-q4_K_M`."""
    size = model.partition(":")[2].partition("-")[0].removeprefix("e")
    billions = size.removesuffix("b").partition(".")[0]
    return size.endswith("b") and billions.isdecimal() and float(billions) <= _MOST_BILLIONS


def is_local(model: str, provider: str) -> bool:
    model, provider = model.strip().lower(), provider.strip().lower()
    if model.endswith((":cloud", "-cloud")):
        return False
    if provider not in _MAKERS:
        return _is_server(provider)
    prefix, slash, _ = model.partition("/")
    return _is_server(prefix) if slash else _has_size_tag(model)
