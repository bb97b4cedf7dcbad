"""What each target language owns: files, imports, identifiers, escaping and comments."""
