"""The helper: a small process that sets a sandbox up, and then starts every process in it.

It is a new interpreter with an empty environment, so it holds none of Retinue's keys. A run's first command
waits for it, so it imports little.
"""
