"""The kinds of run that a Retinue process executes on the host where they were submitted."""
