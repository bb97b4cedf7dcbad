"""The operations of an API, as tools."""
