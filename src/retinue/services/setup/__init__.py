"""Plan, confirm, apply and undo changes to other programs' settings."""
