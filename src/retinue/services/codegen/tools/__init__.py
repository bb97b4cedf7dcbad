"""What the `generate` and `trace` tools do, within the authority of a run."""
