"""The sandbox: which files and hosts a run's processes get, and the kernel's enforcement of that."""
