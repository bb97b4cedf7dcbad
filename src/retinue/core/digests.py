"""SHA-256 digests, by which all stored content is named."""

from hashlib import sha256

import msgspec


def digest(content: bytes) -> str:
    return sha256(content).hexdigest()


def digest_of(value: object) -> str:
    """Return the digest of a value's JSON, which does not depend on the order of its keys."""
    return digest(msgspec.json.encode(value, order="sorted"))
