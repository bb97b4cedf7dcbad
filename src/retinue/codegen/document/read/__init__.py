"""Reading OpenAPI's plain data into the typed model."""
