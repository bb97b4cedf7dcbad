"""Ollama, through its own API. Its OpenAI-compatible one can neither set the window nor forbid truncation."""
