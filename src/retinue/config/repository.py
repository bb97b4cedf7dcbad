"""What a repository says: `retinue.toml` and `AGENTS.md`."""

from msgspec import Struct

from retinue.config.source import Source
from retinue.config.workspace import SETTINGS_FILE, Workspace
from retinue.core.limits import GUIDANCE_BYTES
from retinue.core.policy import PolicySettings

GUIDANCE_FILE = "AGENTS.md"


class RepositoryConfig(Struct, frozen=True, forbid_unknown_fields=True):
    policy: PolicySettings = PolicySettings()

    @classmethod
    def load(cls, workspace: Workspace) -> "RepositoryConfig":
        source = Source.read(workspace.own_file(workspace.root / SETTINGS_FILE))
        config = source.toml(cls)
        check_narrowing(source, config.policy)
        return config


def check_narrowing(source: Source, policy: PolicySettings) -> None:
    if policy.allow:
        hint = "Allow rules belong in your own config.toml."
        raise source.error(["policy", "allow"], "this file can only narrow the policy.", hint)
    source.check_rules(["policy", "deny"], policy.deny)


def read_guidance(workspace: Workspace) -> str:
    text = Source.read(workspace.own_file(workspace.root / GUIDANCE_FILE)).text.strip()
    if len(encoded := text.encode()) > GUIDANCE_BYTES:
        return encoded[:GUIDANCE_BYTES].decode(errors="ignore") + f"\n\n[Read {GUIDANCE_FILE} for the rest.]"
    return text
