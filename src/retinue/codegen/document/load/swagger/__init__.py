"""Upgrading Swagger 2 to OpenAPI 3."""
