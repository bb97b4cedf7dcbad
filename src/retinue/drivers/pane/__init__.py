"""What the pane adapters share. A request to a member is delivered as a message, and has no executor."""
