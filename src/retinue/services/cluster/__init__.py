"""Runs that go through Temporal to whichever host can execute them."""
