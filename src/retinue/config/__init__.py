"""Settings files, read into typed settings."""
