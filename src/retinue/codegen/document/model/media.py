"""What a media type says about its content."""

import re
from typing import Literal

JSON = re.compile(r"[^/]+/(?:.*[+.-])?json")
TEXT = re.compile(r"text/.*|.*[/+](?:xml|ya?ml|x-yaml|javascript|graphql|sql|x-ndjson|jsonl)")
ANY = ("*/*", "application/*")


def base_type(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


def by_medium(listed: str) -> dict[Literal["json", "text", "binary"], list[str]]:
    """Group the media types of an encoding's `contentType`. One that allows any content says nothing."""
    groups: dict[Literal["json", "text", "binary"], list[str]] = {}
    for written in map(str.strip, listed.split(",")):
        bare = base_type(written)
        if bare and bare not in ANY:
            is_text = TEXT.fullmatch(bare) and not bare.startswith("image/")
            groups.setdefault("json" if JSON.fullmatch(bare) else "text" if is_text else "binary", []).append(
                written
            )
    return groups


def can_be_sent(media_type: str) -> bool:
    """Whether a media type can stand in a `Content-Type`, which a range cannot."""
    return "*" not in media_type and media_type.isascii() and media_type.isprintable()
