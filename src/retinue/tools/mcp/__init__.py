"""Tools from MCP servers. Only `connection` and the two transports import the SDK, which is slow."""
