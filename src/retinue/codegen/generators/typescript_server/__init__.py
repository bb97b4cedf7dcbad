"""Code that `hono` and `express` share.

Each subclasses these projections to name itself, and writes the `server.ts` that connects `serving.ts` to
its framework. The generator's name is that of its folder.
"""

from retinue.codegen.generators.typescript_server.app import HandlerProperty, ServerApp, ServerService
from retinue.codegen.generators.typescript_server.outlines import ModelOutline
from retinue.codegen.generators.typescript_server.route import ServerRoute
from retinue.codegen.generators.typescript_server.signature import ServerReply, ServerRequest

__all__ = [
    "HandlerProperty",
    "ModelOutline",
    "ServerApp",
    "ServerReply",
    "ServerRequest",
    "ServerRoute",
    "ServerService",
]
