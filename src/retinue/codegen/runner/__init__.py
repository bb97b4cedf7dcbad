"""The host: fetch, cache, run the worker, write."""
