"""Serving a large API to an MCP client, and finding its operations."""
