"""A tool's result, as text for the model."""

import msgspec
from mcp import types

from retinue.core.ports.tools import Output


def output_of(result: types.CallToolResult) -> Output:
    parts = [_text_of(block) for block in result.content]
    # A server should repeat structured content as text, and not all do.
    has_text = any(isinstance(block, types.TextContent) and block.text for block in result.content)
    if result.structured_content is not None and not has_text:
        parts.append(msgspec.json.encode(result.structured_content).decode())
    text = "\n".join(filter(None, parts)) or "[The tool returned nothing.]"
    return Output(text, "tool_error" if result.is_error else None)


def _text_of(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ResourceLink):
        about = ": ".join(filter(None, (block.name, block.description)))
        return f"[Link to {block.uri}, {about}]"
    if not isinstance(block, types.EmbeddedResource):
        return _left_out(block.type, block.mime_type, block.data)
    if isinstance(resource := block.resource, types.TextResourceContents):
        return f"[Resource {resource.uri}]\n{resource.text}"
    return _left_out(f"resource {resource.uri}", resource.mime_type, resource.blob)


def _left_out(what: str, media_type: str | None, base64: str) -> str:
    size = len(base64.rstrip("=")) * 3 // 4
    return f"[Not shown: {what}, {media_type or 'of unknown type'}, {size:,} bytes]"
