"""A document as the ledger keeps it."""

import msgspec

from retinue.codegen.document.load.decoding import Unreadable, as_text
from retinue.codegen.document.sources import Sources
from retinue.core.digests import digest, digest_of
from retinue.ledger import registry
from retinue.services.context.app import Site

_ROOT = "schema"


def document_of(content: bytes) -> Sources:
    """It is all that a worker gets, so no reference to a file or URL can be followed."""
    return Sources(_ROOT, {_ROOT: content})


def text_of(content: bytes) -> str:
    try:
        return as_text(content)
    except Unreadable:
        return content.decode(errors="replace")


def fingerprint(sources: Sources) -> str:
    return digest_of([sources.root, {name: digest(content) for name, content in sources.files.items()}])


def keep_document(site: Site, sources: Sources) -> str:
    """Within a change."""

    def encoded() -> bytes:
        files = {name: site.secrets.hide_in_file(content) for name, content in sources.files.items()}
        return msgspec.msgpack.encode({"root": sources.root, "files": files})

    site.ledger.add_workspace(site.workspace.id, site.workspace.root)
    registry.keep(site.ledger, name := fingerprint(sources), encoded)
    return name


def load_document(site: Site, name: str) -> Sources:
    return msgspec.msgpack.decode(registry.content(site.reader, name), type=Sources)
