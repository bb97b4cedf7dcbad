"""Processes that execute queued runs and fire schedules, on one host or in a cluster."""
