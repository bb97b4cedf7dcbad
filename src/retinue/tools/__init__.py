"""The tools that agents call, and the rules that they share."""
