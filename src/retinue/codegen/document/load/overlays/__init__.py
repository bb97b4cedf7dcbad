"""Changing a document by the OpenAPI Overlay specification, versions 1.0 and 1.1."""
