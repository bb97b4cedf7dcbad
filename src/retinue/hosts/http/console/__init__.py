"""The console: pages that the server renders, and that a small script keeps up to date."""
