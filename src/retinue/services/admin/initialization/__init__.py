"""`retinue init`: what a repository holds, and the settings that follow from it."""
