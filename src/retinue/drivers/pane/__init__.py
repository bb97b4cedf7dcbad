"""Requests to members. They are delivered as letters, and no process executes them."""
