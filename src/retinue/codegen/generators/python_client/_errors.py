"""The errors of a call. It may also raise httpx2's errors, or `ValueError` for input that cannot be sent."""

import json
from typing import Any, TypeVar

from httpx2 import Response
from pydantic import TypeAdapter

from ..python_http.runtime.limits import MESSAGE_CHARACTERS

T = TypeVar("T")


class ResponseError(Exception):
    """The server answered, but not with a result."""

    def __init__(self, message: str, response: Response) -> None:
        super().__init__(message)
        self.response = response
        self.status = response.status_code

    def __reduce__(self) -> tuple[Any, ...]:
        """Support copying and pickling, so that the error can leave a worker process."""
        return type(self).__new__, (type(self), *self.args), vars(self)


class ApiError(ResponseError):
    """The status is not 2XX."""

    def __init__(self, message: str, response: Response, body: object) -> None:
        super().__init__(message, response)
        self.body = body
        """The body as the model for its status, or None if there is no model or the body does not fit."""

    def body_as(self, model: type[T]) -> T:
        """Parse the body as `model`, for a type that `isinstance` cannot check.

        Raises `pydantic.ValidationError` if the body does not fit.
        """
        return TypeAdapter(model).validate_json(self.response.content)


class BadRequestError(ApiError):
    """The status is 400."""


class AuthenticationError(ApiError):
    """The status is 401."""


class PermissionDeniedError(ApiError):
    """The status is 403."""


class NotFoundError(ApiError):
    """The status is 404."""


class ConflictError(ApiError):
    """The status is 409."""


class UnprocessableEntityError(ApiError):
    """The status is 422."""


class RateLimitError(ApiError):
    """The status is 429."""


class InternalServerError(ApiError):
    """The status is 5XX."""


class InvalidResponseError(ResponseError):
    """A result cannot be read or does not fit its schema, or a response is too large."""


class GraphQLError(ResponseError):
    """A GraphQL response lists errors."""

    def __init__(self, message: str, response: Response, errors: list[Any], data: Any) -> None:
        super().__init__(message, response)
        self.errors = errors
        self.data = data
        """The partial `data`, as it came."""


_BY_STATUS: dict[int, type[ApiError]] = {
    400: BadRequestError,
    401: AuthenticationError,
    403: PermissionDeniedError,
    404: NotFoundError,
    409: ConflictError,
    422: UnprocessableEntityError,
    429: RateLimitError,
}
_MESSAGE_KEYS = ("message", "detail", "error_description", "title", "msg", "errors")


def api_error(name: str, response: Response, body: object) -> ApiError:
    """Return the error for a response that is no success. `name` says what was called."""
    kind = InternalServerError if response.is_server_error else _BY_STATUS.get(response.status_code, ApiError)
    try:
        message = message_in(json.loads(response.content))
    except (ValueError, RecursionError):
        is_short = len(response.content) <= MESSAGE_CHARACTERS
        is_text = is_short and "\ufffd" not in response.text and not response.text.lstrip().startswith("<")
        message = one_line(response.text) if is_text else ""
    return kind(f"{outcome(name, response)}{f': {message}' if message else '.'}", response, body)


def outcome(name: str, response: Response) -> str:
    return f"{name} answered {response.status_code} {one_line(response.reason_phrase)}".rstrip()


def message_in(data: Any) -> str:
    """Return the server's own message in the data of an error, or an empty string."""
    return one_line(_message(data, depth=4))


def one_line(text: str) -> str:
    """Return a server's text so that it is safe to print: short, and without control characters."""
    start = "".join(char if char.isprintable() else " " for char in text[:MESSAGE_CHARACTERS])
    return " ".join(start.split()) + ("..." if len(text) > MESSAGE_CHARACTERS else "")


def _message(data: Any, depth: int) -> str:
    if isinstance(data, str) or not (data and depth):
        return data if isinstance(data, str) else ""
    if isinstance(data, list):
        return "; ".join(filter(None, (_message(one, depth - 1) for one in data[:5])))
    if not isinstance(data, dict):
        return ""
    if isinstance(data.get("loc"), list) and isinstance(data.get("msg"), str):  # one of FastAPI's problems
        return f"{'.'.join(map(str, data['loc']))}: {data['msg']}"
    # An `error` that is a string is usually only a code.
    keys = ("error", *_MESSAGE_KEYS) if isinstance(data.get("error"), dict) else (*_MESSAGE_KEYS, "error")
    return next(filter(None, (_message(data.get(key), depth - 1) for key in keys)), "")
