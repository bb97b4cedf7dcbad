"""Confining a command on Linux: namespaces where the kernel gives them, and Landlock where it has it."""
