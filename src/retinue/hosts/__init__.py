"""The interfaces to Retinue: the command line, HTTP, MCP, ACP and Python. Each is a thin layer."""
