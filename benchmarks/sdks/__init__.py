"""Generated clients, beside the official SDK and hey-api."""
