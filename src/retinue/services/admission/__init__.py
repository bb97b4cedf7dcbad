"""Turning a request into a run's spec and driver, or refusing it. Nothing is recorded here."""
