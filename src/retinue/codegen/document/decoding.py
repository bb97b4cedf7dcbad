"""A file's bytes become plain data: what JSON can hold, with text that UTF-8 can encode."""

import codecs

import msgspec

from retinue.codegen.document.issues import DocumentError, Issue


def decode(content: bytes, location: str, issues: list[Issue]) -> object:
    try:
        return msgspec.json.decode(content)
    except ValueError:
        import yaml_rs

        try:
            return yaml_rs.loads(as_utf8(content).decode(), parse_datetime=False)
        except ValueError as error:
            raise DocumentError(location, str(error)) from None


def as_utf8(content: bytes) -> bytes:
    return content.removeprefix(codecs.BOM_UTF8)
