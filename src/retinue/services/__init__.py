"""Use cases. Every host calls these."""
