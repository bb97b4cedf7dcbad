"""Every provider's profile. A driver is imported only when it is first built."""

from collections.abc import Mapping
from types import MappingProxyType

from msgspec.structs import replace

from retinue.core.errors import UsageError
from retinue.core.ports.providers import Profile
from retinue.core.settings.providers import ProviderSettings
from retinue.drivers import acp, claude, codex, command, direct, gemini, native, opencode

DIRECT = direct.PROFILE.id
BUILT_IN: Mapping[str, Profile] = MappingProxyType(
    {each.PROFILE.id: each.PROFILE for each in (native, claude, codex, gemini, opencode, direct)}
)
_PROTOCOLS = {"acp": acp.profile, "command": command.profile}


def profiles(configured: Mapping[str, ProviderSettings]) -> Mapping[str, Profile]:
    """Return the built-in providers, combined with the user's `[providers.NAME]` tables."""
    return MappingProxyType({**BUILT_IN, **{name: _profile(name, each) for name, each in configured.items()}})


def _profile(name: str, settings: ProviderSettings) -> Profile:
    if known := BUILT_IN.get(name):
        redefines = settings.protocol or settings.asks or settings.pane or settings.capabilities is not None
        if not known.command or redefines:
            hint = "Give yours another name."
            if known.command:
                hint += " This one takes a `command` and time limits."
            raise UsageError("bad_settings", f"In config.toml, [providers.{name}] is built in.", hint)
        return replace(known, command=settings.command or known.command, settings=settings)
    if not (settings.command and settings.protocol):
        hint = 'For example: command = ["my-agent", "--acp"] and protocol = "acp"'
        raise UsageError(
            "bad_settings", f"In config.toml, [providers.{name}] needs `command` and `protocol`.", hint
        )
    return _PROTOCOLS[settings.protocol](name, settings)
