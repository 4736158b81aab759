"""The proxy's own errors, each in the shape that the caller's SDK reads."""

from aiohttp import web

# By status: OpenAI's code, Anthropic's type and Google's status.
_NAMES = {
    400: ("invalid_request_error", "invalid_request_error", "INVALID_ARGUMENT"),
    401: ("invalid_proxy_token", "authentication_error", "UNAUTHENTICATED"),
    402: ("budget_exceeded", "billing_error", "RESOURCE_EXHAUSTED"),
    403: ("forbidden", "permission_error", "PERMISSION_DENIED"),
    404: ("not_found", "not_found_error", "NOT_FOUND"),
    413: ("request_too_large", "request_too_large", "INVALID_ARGUMENT"),
    426: ("websocket_not_supported", "invalid_request_error", "UNIMPLEMENTED"),
    502: ("bad_gateway", "api_error", "UNAVAILABLE"),
    503: ("service_unavailable", "api_error", "UNAVAILABLE"),
}


class Refusal(Exception):
    """The message never quotes the request, any part of which could be a key."""

    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, f"tokenbook: {message}"

    def response(self, request: web.BaseRequest) -> web.Response:
        code, kind, status = _NAMES[self.status]
        body: dict[str, object]
        if "anthropic-version" in request.headers or request.path.startswith("/anthropic/"):
            body = {"type": "error", "error": {"type": kind, "message": self.message}}
        elif "x-goog-api-key" in request.headers or request.path.startswith("/google/"):
            body = {"error": {"code": self.status, "message": self.message, "status": status}}
        elif request.path.startswith("/openrouter/"):
            body = {"error": {"code": self.status, "message": self.message}}
        else:
            body = {"error": {"message": self.message, "type": code, "param": None, "code": code}}
        return web.json_response(body, status=self.status)
