"""What the sandbox costs, beside Anthropic's sandbox-runtime (srt)."""
