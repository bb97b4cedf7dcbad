"""The tables of the settings files."""
