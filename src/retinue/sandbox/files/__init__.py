"""Which of the machine's files a sandbox shows, and which files of the workspace it guards."""
