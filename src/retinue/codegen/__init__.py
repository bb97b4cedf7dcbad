"""The generator: a pure engine, and the thin host that it is run by."""
