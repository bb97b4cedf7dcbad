"""Parse: a schema's files become one typed model."""
