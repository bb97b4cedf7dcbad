"""The one way that content is named."""

from hashlib import sha256

import msgspec


def digest(content: bytes) -> str:
    return sha256(content).hexdigest()


def digest_of(value: object) -> str:
    """The digest of a value's JSON, whatever the order of its keys."""
    return digest(msgspec.json.encode(value, order="sorted"))
