"""How the vendors refuse a request, as steps for the scripted server.

Each is a function of the request, since the reply depends on its vendor and on whether it carries a login.
"""

import json
import math
import time
from datetime import UTC, datetime

from tests.support.model_steps import error, raw

FIVE_HOURS = 5 * 3600
_GOOGLE = "type.googleapis.com/google.rpc."


def has_login(request):
    return "oauth-" in request.headers.get("anthropic-beta", "") or "chatgpt-account-id" in request.headers


def quota(resets_at, now=time.time):
    """A login's five-hour quota, or a key's rate limit, that is used up until this Unix time."""

    def step(request):
        seconds = max(1, math.ceil(resets_at - now()))
        if request.wire == "gemini":
            message = f"You exceeded your current quota. Please retry in {seconds}s."
            return _google(429, "RESOURCE_EXHAUSTED", message, "RetryInfo", retryDelay=f"{seconds}s")
        if request.wire == "anthropic":
            return _anthropic_quota(request, int(resets_at), seconds)
        return _openai_quota(request, int(resets_at), seconds)

    return step


def no_credit(request):
    if request.wire == "gemini":
        message = "Your project has exceeded its monthly spending cap."
        return _google(429, "RESOURCE_EXHAUSTED", message)
    if request.wire == "anthropic":
        return error(400, "Your credit balance is too low to access the Anthropic API.")
    message = "You exceeded your current quota, please check your plan and billing details."
    return _json(429, {"message": message, "type": "insufficient_quota", "code": "insufficient_quota"})


def wrong_key(request):
    if request.wire == "gemini":
        message = "API key not valid. Please pass a valid API key."
        return _google(400, "INVALID_ARGUMENT", message, "ErrorInfo", reason="API_KEY_INVALID")
    if request.wire == "anthropic":
        return error(401, "Invalid bearer token" if has_login(request) else "invalid x-api-key")
    return error(401, "Incorrect API key provided.", code="invalid_api_key")


def overloaded(request):
    if request.wire == "gemini":
        return _google(503, "UNAVAILABLE", "The model is overloaded. Please try again later.")
    if request.wire == "anthropic":
        return error(529, "Overloaded")
    return error(503, "The server is overloaded.", code="server_is_overloaded")


def _anthropic_quota(request, resets_at, seconds):
    if has_login(request):
        limits = {"status": "rejected", "reset": resets_at, "representative-claim": "five_hour"}
        limits |= {"5h-status": "rejected", "5h-reset": resets_at, "5h-utilization": 1.0}
        limits = {f"unified-{name}": value for name, value in limits.items()}
    else:
        reset = datetime.fromtimestamp(resets_at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        limits = {"requests-remaining": 0, "requests-reset": reset}
    headers = {f"anthropic-ratelimit-{name}": value for name, value in limits.items()}
    return error(429, "This request would exceed your rate limit.", headers | {"retry-after": seconds})


def _openai_quota(request, resets_at, seconds):
    if has_login(request):
        window = {"used-percent": 100, "window-minutes": FIVE_HOURS // 60, "reset-at": resets_at}
        body = {"type": "usage_limit_reached", "message": "The usage limit has been reached"}
        body |= {"plan_type": "pro", "resets_at": resets_at, "resets_in_seconds": seconds}
        return _json(429, body, {f"x-codex-primary-{name}": value for name, value in window.items()})
    wait = f"{seconds // 3600}h{seconds // 60 % 60}m{seconds % 60}s".removeprefix("0h").removeprefix("0m")
    headers = {"retry-after": seconds, "x-ratelimit-remaining-requests": 0}
    message = f"Rate limit reached on requests per day (RPD). Please try again in {wait}."
    return error(429, message, headers | {"x-ratelimit-reset-requests": wait}, "rate_limit_exceeded")


def _google(status, name, message, kind=None, **detail):
    details = [{"@type": _GOOGLE + kind, **detail}] if kind else []
    return _json(status, {"code": status, "message": message, "status": name, "details": details})


def _json(status, body, headers=None):
    return raw(json.dumps({"error": body}), status=status, content_type="application/json", headers=headers)
