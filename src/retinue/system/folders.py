"""Where Retinue keeps the user's settings, state and caches."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

CONFIG_FILE = "config.toml"
KEY_FILE = "snapshot.key"
"""The file in the state folder with the key that encrypts the secret files in snapshots."""


class Folders(Struct, frozen=True):
    config: Path
    state: Path
    cache: Path

    @property
    def extensions(self) -> Path:
        return self.state / "extensions"

    @property
    def hooked_events(self) -> Path:
        """The file that lists the event types that hooks subscribe to. It is absent if there are none."""
        return self.extensions / "hooked"

    def conversation(self, identifier: str) -> Path:
        """Return the folder for a conversation's private files: its programs' settings, and git's."""
        return self.state.resolve() / "conversations" / identifier

    def anchored(self, environ: Mapping[str, str]) -> dict[str, str]:
        """Return `environ` with RETINUE_HOME made absolute, for a process that starts in another folder."""
        if environ.get("RETINUE_HOME"):
            return {**environ, "RETINUE_HOME": str(self.state)}
        return dict(environ)

    @classmethod
    def find(cls, environ: Mapping[str, str]) -> "Folders":
        if chosen := environ.get("RETINUE_HOME"):
            home = Path(chosen).expanduser().resolve()
            return cls(home, home, home / "cache")
        from platformdirs import PlatformDirs

        defaults = PlatformDirs("retinue")
        return cls(defaults.user_config_path, defaults.user_state_path, defaults.user_cache_path)
