"""A run: its spec, state, events, transcript, budget and usage."""
