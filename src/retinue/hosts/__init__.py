"""Ways in. All are thin."""
