"""Replies with a status, such as `NotFound(problem)` or `Created(pet, headers={"Location": address})`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

Body_co = TypeVar("Body_co", covariant=True)


@dataclass(frozen=True)
class Reply(Generic[Body_co]):
    """A reply with any status.

    Use it for a range such as `4XX`, for `default`, and for a status that has no class here.
    """

    status: int
    body: Body_co
    """The body, or None for a status that has none."""
    headers: Mapping[str, str | Sequence[str]] | None = field(default=None, kw_only=True)
    media_type: str | None = field(default=None, kw_only=True)
    """The media type to send. It defaults to the declared one that suits the body and the `Accept` header."""


@dataclass(frozen=True)
class _Named(Reply[Body_co]):
    status: int = field(init=False)


class Ok(_Named[Body_co]):
    status = 200


class Created(_Named[Body_co]):
    status = 201


class Accepted(_Named[Body_co]):
    status = 202


class NoContent(_Named[Body_co]):
    status = 204


class PartialContent(_Named[Body_co]):
    status = 206


class MovedPermanently(_Named[Body_co]):
    status = 301


class Found(_Named[Body_co]):
    status = 302


class SeeOther(_Named[Body_co]):
    status = 303


class NotModified(_Named[Body_co]):
    status = 304


class TemporaryRedirect(_Named[Body_co]):
    status = 307


class PermanentRedirect(_Named[Body_co]):
    status = 308


class BadRequest(_Named[Body_co]):
    status = 400


class Unauthorized(_Named[Body_co]):
    status = 401


class PaymentRequired(_Named[Body_co]):
    status = 402


class Forbidden(_Named[Body_co]):
    status = 403


class NotFound(_Named[Body_co]):
    status = 404


class MethodNotAllowed(_Named[Body_co]):
    status = 405


class NotAcceptable(_Named[Body_co]):
    status = 406


class Conflict(_Named[Body_co]):
    status = 409


class Gone(_Named[Body_co]):
    status = 410


class PreconditionFailed(_Named[Body_co]):
    status = 412


class ContentTooLarge(_Named[Body_co]):
    status = 413


class UnsupportedMediaType(_Named[Body_co]):
    status = 415


class UnprocessableContent(_Named[Body_co]):
    status = 422


class TooManyRequests(_Named[Body_co]):
    status = 429


class InternalServerError(_Named[Body_co]):
    status = 500


class Unimplemented(_Named[Body_co]):
    status = 501


class BadGateway(_Named[Body_co]):
    status = 502


class ServiceUnavailable(_Named[Body_co]):
    status = 503


class GatewayTimeout(_Named[Body_co]):
    status = 504


NAMES = {str(vars(one)["status"]): one.__name__ for one in _Named.__subclasses__()}
