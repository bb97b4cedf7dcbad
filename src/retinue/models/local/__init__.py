"""The embedded model: `local:HUB_ID_OR_FOLDER`, run by mistral.rs in a child process."""
