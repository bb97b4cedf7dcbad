"""`retinue task`: what it adds to one task, and how soon it lands a plan beside Bernstein."""
