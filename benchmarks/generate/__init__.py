"""`retinue generate` beside other generators."""
