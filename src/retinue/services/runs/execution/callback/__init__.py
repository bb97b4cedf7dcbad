"""Programs inside a run asking for more runs, which become its children."""
