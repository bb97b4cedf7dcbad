"""What `python-client` and `fastapi` share. It is no generator itself."""
