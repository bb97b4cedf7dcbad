"""The errors of a call. It may also raise httpx2's errors, or `ValueError` for input that cannot be sent."""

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


class InvalidResponseError(ResponseError):
    """A result cannot be read or does not fit its schema, or a response is too large."""


class GraphQLError(ResponseError):
    """A GraphQL response lists errors."""

    def __init__(self, message: str, response: Response, errors: list[Any], data: Any) -> None:
        super().__init__(message, response)
        self.errors = errors
        self.data = data
        """The partial `data`, as it came."""
