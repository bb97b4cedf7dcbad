"""Code that `python-client` and `fastapi` share. It is not a generator itself."""
