"""`retinue init`: finds what a repository holds, and writes settings that suit it."""
