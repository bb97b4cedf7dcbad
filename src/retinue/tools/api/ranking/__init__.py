"""Which operations answer a request in everyday words."""
