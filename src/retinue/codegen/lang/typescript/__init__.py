"""TypeScript as a target."""
