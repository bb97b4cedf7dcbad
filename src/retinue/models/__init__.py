"""Clients for language models, with one module for each wire format."""
