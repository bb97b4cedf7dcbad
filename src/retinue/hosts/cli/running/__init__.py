"""How a command executes runs, or waits for them."""
