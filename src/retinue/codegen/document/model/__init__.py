"""The typed model of a document, and what is derived from it."""
