"""What a native agent can call."""
