"""Limits on the size of a generated table."""

TABLE_COLUMNS = 8
"""The columns that a table shows if the user picks none."""
TABLE_FIELDS = 100
"""The properties that a table knows by name, besides its own columns. Others need an `accessorFn`."""
