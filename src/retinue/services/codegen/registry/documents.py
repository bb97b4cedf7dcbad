"""Stores documents in the ledger, and loads them."""

import msgspec

from retinue.codegen.document.load.text import UnreadableTextError, as_text
from retinue.codegen.document.sources import Sources
from retinue.core.digests import digest, digest_of
from retinue.ledger import registry
from retinue.services.context.app import AppContext

_ROOT = "schema"


def document_of(content: bytes) -> Sources:
    """Wrap one file as a worker's only source, so that no reference to a file or URL can be followed."""
    return Sources(_ROOT, {_ROOT: content})


def text_of(content: bytes) -> str:
    try:
        return as_text(content)
    except UnreadableTextError:
        return content.decode(errors="replace")


def fingerprint(sources: Sources) -> str:
    files = {name: digest(content) for name, content in sources.files.items()}
    overlays = [[name, digest(content)] for name, content in sources.overlays.items()]
    documents = {name: digest(content) for name, content in (sources.documents or {}).items()}
    return digest_of([sources.root, files, *overlays, *filter(None, [documents])])


def store_document(app: AppContext, sources: Sources) -> str:
    """Store a document, and return its fingerprint. Call this inside a ledger change."""

    def encoded() -> bytes:
        files, overlays, documents = (
            {name: app.secrets.hide_in_file(content) for name, content in each.items()}
            for each in (sources.files, sources.overlays, sources.documents or {})
        )
        stored = {"root": sources.root, "files": files, "overlays": overlays, "documents": documents or None}
        return msgspec.msgpack.encode(stored)

    app.ledger.add_workspace(app.workspace.id, app.workspace.root)
    name = fingerprint(sources)
    registry.store_content(app.ledger, name, encoded)
    return name


def load_document(app: AppContext, name: str) -> Sources:
    return msgspec.msgpack.decode(registry.content(app.reader, name), type=Sources)
