"""Runs whose children are tasks that work side by side: a plan, and a contest between candidates."""
