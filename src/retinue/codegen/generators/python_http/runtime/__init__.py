"""What the client and the server both need at run time."""
