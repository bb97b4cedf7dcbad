"""Data types, interfaces and pure rules. Nothing here does I/O."""
