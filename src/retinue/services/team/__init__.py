"""The team: members in panes, and requests to them."""
