"""What a call can raise, besides the errors of httpx2, and `ValueError` for what cannot be sent."""

from typing import Any, TypeVar

from httpx2 import Response
from pydantic import TypeAdapter

T = TypeVar("T")


class ResponseError(Exception):
    """The server answered, but not with a result."""

    def __init__(self, message: str, response: Response) -> None:
        super().__init__(message)
        self.response = response
        self.status = response.status_code

    def __reduce__(self) -> tuple[Any, ...]:
        """So that it can be copied, and can leave a process of a pool."""
        return type(self).__new__, (type(self), *self.args), vars(self)


class ApiError(ResponseError):
    """The status is not 2XX."""

    def __init__(self, message: str, response: Response, body: object) -> None:
        super().__init__(message, response)
        self.body = body
        """Parsed by the model for the status. None if there is none, or if the body does not fit it."""

    def body_as(self, model: type[T]) -> T:
        """For a type that `isinstance` cannot check. Raises `pydantic.ValidationError` if it does not fit."""
        return TypeAdapter(model).validate_json(self.response.content)


class InvalidResponseError(ResponseError):
    """A result cannot be read or does not fit its schema, or a response is too large."""


class GraphQLError(ResponseError):
    """The answer lists errors."""

    def __init__(self, message: str, response: Response, errors: list[Any], data: Any) -> None:
        super().__init__(message, response)
        self.errors = errors
        self.data = data
        """The partial `data`, as it came."""
