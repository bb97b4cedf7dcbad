"""A sync's report: its data, its outline and its rendering."""
