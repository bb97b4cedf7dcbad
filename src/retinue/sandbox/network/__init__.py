"""The ways out of a sandbox: its proxy, and ports that are forwarded to the machine's loopback."""
