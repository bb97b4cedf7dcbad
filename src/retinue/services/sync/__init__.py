"""`retinue sync`: regenerate, say what changed and whom that touches, and have it mended."""
