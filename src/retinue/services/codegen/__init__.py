"""The generator as a service: for commands, for agents' tools and for the server."""
