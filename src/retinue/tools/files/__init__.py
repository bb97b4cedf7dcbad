"""The tools that read, list, search, write and generate files."""
