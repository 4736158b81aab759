"""`meta.json`, which both layouts have."""

from datetime import datetime

from msgspec import Raw, Struct

from tokenbook.sources.names import UNKNOWN_MODEL, provider_of
from tokenbook.sources.times import in_utc
from tokenbook.usage.records import Origin, Sighting

_MOVING_NAME = "mistral-vibe-cli"  # For whichever model is Mistral's default. The alias names that.


class _Model(Struct, gc=False):
    name: str = ""
    alias: str = ""
    provider: str = ""


class Config(Struct, gc=False):
    active_model: str | None = None  # An alias.
    model_name: str | None = None
    models: dict[str, _Model] | list[_Model] | None = None


class _Environment(Struct, gc=False):
    working_directory: str | None = None


class Meta(Struct, gc=False):
    session_id: str | None = None
    parent_session_id: str | None = None
    start_time: datetime | None = None
    git_branch: str | None = None
    environment: _Environment | None = None
    stats: Raw = Raw()
    config: Config | None = None

    @property
    def directory(self) -> str:
        return (self.environment and self.environment.working_directory) or ""


def total(
    key: int, at: datetime, origin: Origin, config: Config | None, prompt: int, cached: int, output: int
) -> Sighting:
    model, provider = _model(config or Config())
    return Sighting(
        key,
        in_utc(at),
        origin,
        model,
        max(0, prompt - cached),
        cached,
        output=output,
        provider=provider or provider_of(model),
        single=False,
    )


def _model(config: Config) -> tuple[str, str]:
    """With its provider, if the log says."""
    alias, models = config.active_model or "", config.models or {}
    if isinstance(models, list):
        models = {model.alias or model.name: model for model in models}
    # Vibe comes with the alias `local`, for a llama.cpp server.
    chosen = models.get(alias) or _Model(provider="llamacpp" if alias == "local" else "")
    name = config.model_name or chosen.name or alias
    return (alias or name if name.startswith(_MOVING_NAME) else name) or UNKNOWN_MODEL, chosen.provider
