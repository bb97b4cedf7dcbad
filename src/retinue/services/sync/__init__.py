"""`retinue sync`: regenerates the code, reports what changed and what that affects, and has it fixed."""
