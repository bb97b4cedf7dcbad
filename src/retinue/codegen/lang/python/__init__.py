"""Python as a target."""
