"""`retinue acp`: an agent in an editor, over the Agent Client Protocol."""
