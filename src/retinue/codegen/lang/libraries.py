"""The libraries that the stock generators' code imports. Messages, manifests and packages all use this."""

from retinue.codegen.engine.manifest import Library

PYTHON = (
    Library("pypi", "fastapi", ">=0.168", ("fastapi", "starlette")),
    Library("pypi", "httpx2", ">=2.18,<3", ("httpx2",)),
    Library("pypi", "anyio", ">=4,<5", ("anyio",)),
    Library("pypi", "pydantic", ">=2.9,<3", ("pydantic", "pydantic_core")),
    Library("pypi", "python-multipart", ">=0.0.37", ("python_multipart", "starlette.formparsers")),
    Library("pypi", "typing-extensions", ">=4.6.1,<5", ("typing_extensions",)),
)
TYPESCRIPT = (
    Library("npm", "@graphql-typed-document-node/core", "^3.2.0", ("@graphql-typed-document-node/core",)),
    Library("npm", "graphql", ">=16", ("@graphql-typed-document-node/core",), "peer"),
    Library("npm", "@tanstack/react-query", "^5.108.0", ("@tanstack/react-query",), "peer"),
    Library("npm", "@tanstack/react-table", "^9.3.0", ("@tanstack/react-table",), "peer"),
    Library("npm", "@types/express", "^5.0.0", ("express",), "development"),
    Library("npm", "@types/react", "^19.0.0", ("react", "@tanstack/react-query"), "development"),
    Library("npm", "express", "^5.0.0", ("express",), "peer"),
    Library("npm", "hono", "^5.0.0", ("hono",), "peer"),
    Library("npm", "msw", "^3.0.0", ("msw",), "peer"),
    Library("npm", "react", "^19.0.0", ("react", "@tanstack/react-query"), "peer"),
    Library("npm", "react-hook-form", "^7.94.0", ("react-hook-form",), "peer"),
    Library("npm", "valibot", "^1.6.0", ("valibot",)),
    Library("npm", "zod", "^4.6.0", ("zod",)),
)
KOTLIN = (
    Library(
        "maven",
        "com.fasterxml.jackson.core:jackson-databind",
        "[2.14,3)",
        ("com.fasterxml.jackson.databind",),
    ),
    Library("maven", "tools.jackson.core:jackson-databind", "[3.0,4)", ("tools.jackson.databind",)),
    Library("maven", "org.springframework:spring-webmvc", "[4.3,)", ("org.springframework",)),
)

HATCHLING = Library("pypi", "hatchling", ">=1.27")
TYPESCRIPT_COMPILER = Library("npm", "typescript", "^7.1.0", kind="development")
PYTHON_VERSIONS = ">=3.11"
NODE_VERSIONS = ">=20"
