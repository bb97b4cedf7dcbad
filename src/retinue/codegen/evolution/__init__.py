"""Taking snapshots of an API's shape, and comparing two of them. Nothing here does I/O."""
