"""Having an agent fix the hand-written code, and watching what it changes."""
