"""Files that people write, read into typed settings."""
