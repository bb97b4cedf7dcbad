"""Where Retinue keeps the user's settings, record and caches."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

CONFIG_FILE = "config.toml"


class Folders(Struct, frozen=True):
    config: Path
    state: Path
    cache: Path

    @property
    def extensions(self) -> Path:
        return self.state / "extensions"

    @property
    def hooked_events(self) -> Path:
        """The types of event that extensions' hooks wait for. It exists only while there are any."""
        return self.extensions / "hooked"

    def anchored(self, environ: Mapping[str, str]) -> dict[str, str]:
        """`environ` for a process that starts in another folder, where a relative home would be another."""
        return {**environ, **({"RETINUE_HOME": str(self.state)} if environ.get("RETINUE_HOME") else {})}

    @classmethod
    def find(cls, environ: Mapping[str, str]) -> "Folders":
        if chosen := environ.get("RETINUE_HOME"):
            home = Path(chosen).expanduser().resolve()
            return cls(home, home, home / "cache")
        from platformdirs import PlatformDirs

        usual = PlatformDirs("retinue")
        return cls(usual.user_config_path, usual.user_state_path, usual.user_cache_path)
