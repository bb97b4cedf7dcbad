"""What the drivers of other agent programs share. Each adds only a `Session` that speaks its protocol."""
