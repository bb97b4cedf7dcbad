"""The lifecycle of a run, from submission to its end. It is the same for every kind of run."""
