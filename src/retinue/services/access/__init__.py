"""The server's tokens, and what the holder of each may do."""
