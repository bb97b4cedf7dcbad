"""Plans, applies and undoes changes to other programs' settings."""
