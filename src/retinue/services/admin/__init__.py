"""Looking after an installation and a workspace: `doctor`, `init`, `upgrade` and extensions."""
