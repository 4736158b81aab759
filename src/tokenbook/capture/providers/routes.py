"""Which requests are model calls, by the end of their path: gateways and Azure add to its start."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from tokenbook.capture.providers.anthropic import Messages
from tokenbook.capture.providers.google import Content
from tokenbook.capture.providers.hosts import provider_at, region_of
from tokenbook.capture.providers.jobs import Batch, Job, Video
from tokenbook.capture.providers.openai import Chat, Images, Speech, Transcription
from tokenbook.capture.providers.reader import Reader, Unread


class Route(NamedTuple):
    operation: str | None  # None for a poll, which adds no row.
    reader: type[Reader[Any]]
    provider: str | None = None  # Whose format it is, for a host that is not known.
    model: str | None = None  # Where the path names it.
    job: str | None = None  # Likewise.
    region: str = ""
    needs_model: bool = False  # It is a model call only if its body names a model.


_MODEL = r"/(?:models|tunedModels|endpoints)/(?P<model>[^/]+)"
_DEPLOYMENT = r"(?:/deployments/(?P<model>[^/]+))?"
_JOB = r"/(?:responses|interactions|videos|batches|operations|batchPredictionJobs)/(?P<job>[^/:]+)"
_POSTS: dict[str, Route | None] = {
    r"/models/count-tokens:rawPredict": None,
    rf"{_DEPLOYMENT}/chat/completions": Route("chat", Chat, "openai"),
    rf"{_DEPLOYMENT}/completions": Route("completions", Chat, "openai"),
    rf"{_DEPLOYMENT}/embeddings": Route("embeddings", Chat, "openai"),
    r"/responses(?:/compact)?": Route("responses", Job, "openai"),
    r"/decisions": Route("decisions", Job, "openai"),
    rf"{_DEPLOYMENT}/images/(?:generations|edits|variations)": Route("images", Images, "openai"),
    rf"{_DEPLOYMENT}/audio/speech": Route("speech", Speech, "openai"),
    rf"{_DEPLOYMENT}/audio/transcriptions": Route("transcription", Transcription, "openai"),
    rf"{_DEPLOYMENT}/audio/translations": Route("translation", Transcription, "openai"),
    r"/videos(?:/generations|/edits|/extensions|/[^/]+/remix)?": Route("video", Video, "openai"),
    r"/messages/batches": Route("batch", Batch, "anthropic"),
    r"/batches": Route("batch", Batch, "openai"),
    r"/v1/messages": Route("messages", Messages, "anthropic"),
    r"/model/(?P<model>.+)/invoke(?:-with-response-stream)?": Route("messages", Messages, "aws"),
    rf"{_MODEL}:(?:rawPredict|streamRawPredict)": Route("messages", Messages, "google"),
    rf"{_MODEL}:(?:generateContent|streamGenerateContent)": Route("generate_content", Content, "google"),
    rf"{_MODEL}:(?:embedContent|batchEmbedContents)": Route("embeddings", Content, "google"),
    rf"{_MODEL}:predict": Route("predict", Content, "google"),
    rf"{_MODEL}:predictLongRunning": Route("video", Video, "google"),
    rf"{_MODEL}:(?:batchGenerateContent|asyncBatchEmbedContent)": Route("batch", Batch, "google"),
    r"/batchPredictionJobs": Route("batch", Batch, "google"),
    r"/interactions": Route("interactions", Job, "google"),
    r":fetchPredictOperation": Route(None, Job),
    rf"{_JOB}/cancel": Route(None, Job),
}
_GETS: dict[str, Route | None] = {
    _JOB: Route(None, Job),
    r"/chat/deferred-completion/(?P<job>[^/]+)": Route(None, Chat),
}
_ROUTES = {
    method: [(re.compile(f"{pattern}/?$"), route) for pattern, route in routes.items()]
    for method, routes in {"POST": _POSTS, "GET": _GETS}.items()
}

# Requests to a provider that none of the routes above takes.
_UNREAD = re.compile(
    r"(?:/models?/(?P<model>.+))?[/:](?P<word>converse(?:-stream)?|rerank|chat|ocr|runs|submit_tool_outputs"
    r"|messages|(?i:[a-z]*(?:generate|predict|embed)[a-z]*))/?$"
)
_NOT_INFERENCE = re.compile(
    r"(?i:tokens|tokenize|moderations|client_secrets|sessions|cachedContents)/?$"
    r"|/(?:assistants|agents|fine_tuning|tuningJobs|tunedModels|files|uploads|vector_stores|organizations?)\b"
    r"|/threads/[^/]+/messages"
)


@lru_cache(maxsize=1024)
def route_of(method: str, host: str, path: str, to_provider: bool = False) -> Route | None:
    """`to_provider` says that the other end is known to serve models, whatever the path."""
    for pattern, route in _ROUTES.get(method, ()):
        if found := pattern.search(path):
            if route is None:
                return None
            named = found.groupdict()
            provider = provider_at(host) or route.provider
            model, job, region = named.get("model"), named.get("job"), region_of(host, path)
            return route._replace(provider=provider, model=model, job=job, region=region)
    if not to_provider or method != "POST" or _NOT_INFERENCE.search(path):
        return None
    if found := _UNREAD.search(path):
        return Route(found["word"], Unread, provider_at(host), found["model"])
    return Route("other", Unread, provider_at(host), needs_model=True)
