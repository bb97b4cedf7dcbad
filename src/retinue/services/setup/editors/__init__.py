"""Edits to other programs' JSON and TOML settings that leave every other byte as it is."""
