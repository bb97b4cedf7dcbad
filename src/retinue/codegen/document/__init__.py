"""Parsing an OpenAPI or GraphQL schema's files into one typed model."""
