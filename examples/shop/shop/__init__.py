"""A small tea shop. All money is in euros."""
