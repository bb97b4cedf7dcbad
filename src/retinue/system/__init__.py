"""What the operating system provides: files, folders, locks, processes and the terminal."""
