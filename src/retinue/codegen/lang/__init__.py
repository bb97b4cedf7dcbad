"""Support for each target language: files, imports, identifiers, escaping and comments."""
