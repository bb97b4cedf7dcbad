"""Generate and render. The engine knows no language and does no I/O."""
