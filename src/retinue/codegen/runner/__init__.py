"""The engine's host, which fetches documents, caches results, runs the worker and writes the output."""
