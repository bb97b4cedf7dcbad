"""What every service works with: the application context, the caller, trust and a run's journal."""
