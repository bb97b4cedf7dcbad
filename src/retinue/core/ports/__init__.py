"""The interfaces that drivers, models and tools implement."""
