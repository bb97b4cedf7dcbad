"""One module for each model wire format."""
