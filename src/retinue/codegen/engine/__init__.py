"""Running generators and rendering their files. The engine knows no language and does no I/O."""
