"""Snapshots of a working tree around each call, so that whatever a run changes can be shown and undone.

A `TreeBaseline` on this host holds the tree as it was last seen. The ledger gets only what has changed.
"""
