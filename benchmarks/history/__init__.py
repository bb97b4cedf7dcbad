"""`retinue report`, `retinue cost` and `retinue runs --grep` on a year of tasks."""
