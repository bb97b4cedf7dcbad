"""The user's `[credentials.*]`, for fetching a schema."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from retinue.codegen.runner.inputs import Signature
from retinue.system.folders import Folders

if TYPE_CHECKING:
    from retinue.core.settings.apis import Credential


class UserCredentials:
    """The implementation of `Signer`. It reads nothing until something is fetched."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ

    @cached_property
    def _tables(self) -> Mapping[str, "Credential"]:
        from retinue.config.user import UserConfig

        return UserConfig.load(Folders.find(self._environ).config).credentials

    def signature(self, origin: str) -> Signature:
        from retinue.core.ports.tools import ToolError
        from retinue.tools.api.catalog import AuthScheme
        from retinue.tools.api.credentials import Keyring

        keyring = Keyring(self._tables, self._environ)
        try:
            names = keyring.names_for(origin)
        except ToolError:  # The schema may be public, even if the calls are not.
            return Signature(advice=f"Set the variable that your [credentials.*] names for {origin}")
        if not names:
            return Signature(
                advice=f"If it needs a key, add [credentials.NAME] for {origin} to your config.toml"
            )
        placed = keyring.placements(origin, [AuthScheme("bearer"), AuthScheme("basic")])
        return Signature(
            headers={name: value for place, name, value in placed if place == "header"},
            query={name: value for place, name, value in placed if place == "query"},
            advice=f"Check [credentials.{names[0]}] in your config.toml",
            hide=Keyring({name: self._tables[name] for name in names}, self._environ).hide_in_file,
        )
