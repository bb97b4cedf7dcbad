"""The error for a document's file that cannot be read from the disk or fetched from the web."""

from retinue.codegen.runner import limits

TOO_LARGE = f"a document's files may hold {limits.DOCUMENT_BYTES:,} bytes in all"


class UnavailableError(Exception):
    """Raised with the reason why a file is unavailable, in words that follow `Cannot read NAME:`."""
