"""The kinds of run that a Retinue process executes itself, unlike a request to a team member."""
