"""Loading a document's files as plain data in OpenAPI 3's outline."""
