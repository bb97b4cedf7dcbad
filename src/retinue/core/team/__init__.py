"""Members of the team, their panes, and the interface to a program in a pane."""
