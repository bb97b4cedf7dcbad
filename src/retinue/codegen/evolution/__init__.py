"""How an API changes: a snapshot of its shape, and the comparison of two. All of it is pure."""
