"""Loading a document's files as plain data with the structure of OpenAPI 3."""
