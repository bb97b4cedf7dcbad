"""Installed extensions: their manifests, their files and what they add to the settings."""
