"""What prints a run: its timeline, its progress and its outcome."""
