"""Maintaining an installation and a workspace: `doctor`, `init` and extensions."""
