"""`retinue mcp`: the agents as tools of another program."""
