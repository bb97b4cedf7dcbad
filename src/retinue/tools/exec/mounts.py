"""Which of the machine's files a confined command sees, and which it may write."""

import os
import re
import stat
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress

from retinue.core.permissions.effects import Capability
from retinue.core.permissions.policy import Decision
from retinue.core.ports.tools import ToolContext, ToolError
from retinue.system.process_info import unix_sockets
from retinue.system.sandbox.layout import Layout, above, is_under
from retinue.tools import limits
from retinue.tools.exec.guarded import Guarded

_CREDENTIALS = """
    ~/.ssh ~/.gnupg ~/.aws ~/.azure ~/.kube ~/.docker ~/.oci ~/.password-store ~/.secrets ~/.pki ~/.mozilla
    ~/.netrc ~/.npmrc ~/.pypirc ~/.pgpass ~/.my.cnf ~/.git-credentials ~/.vault-token ~/.s3cfg ~/.boto
    ~/.cargo/credentials ~/.cargo/credentials.toml ~/.gem/credentials ~/.terraform.d/credentials.tfrc.json
    ~/.m2/settings-security.xml ~/.Xauthority ~/.bash_history ~/.zsh_history
    ~/.claude ~/.claude.json ~/.codex ~/.gemini $DATA/opencode/auth.json $DATA/keyrings $DATA/kwalletd
    $CONFIG/gcloud $CONFIG/gh $CONFIG/glab-cli $CONFIG/hub $CONFIG/op $CONFIG/rclone $CONFIG/sops
    $CONFIG/git/credentials $CONFIG/github-copilot $CONFIG/containers/auth.json $CONFIG/google-chrome
    $CONFIG/chromium $CONFIG/doctl $CACHE/huggingface/token $CACHE/huggingface/stored_tokens
    /run/secrets /run/credentials /etc/shadow /etc/gshadow /etc/ssl/private
"""
_CACHES = """
    $CACHE/pip $CACHE/uv $CACHE/pypoetry/cache $CACHE/pypoetry/artifacts $CACHE/go-build $CACHE/golangci-lint
    $CACHE/yarn $CACHE/pnpm $CACHE/node $CACHE/node-gyp $CACHE/deno $CACHE/ccache $CACHE/sccache $CACHE/zig
    $CACHE/composer $CACHE/coursier $DATA/pnpm/store ~/.npm ~/.bun/install/cache ~/.yarn/berry/cache ~/.ccache
    $CARGO/registry $CARGO/git $CARGO/.package-cache $CARGO/.package-cache-mutate $CARGO/.global-cache $GO/pkg
    $GRADLE/caches $GRADLE/daemon $GRADLE/native $GRADLE/wrapper $GRADLE/.tmp ~/.m2/repository ~/.ivy2/cache
    ~/.nuget/packages
"""
_CACHE_VARIABLES = ("PIP_CACHE_DIR", "UV_CACHE_DIR", "GOCACHE", "GOMODCACHE", "CARGO_TARGET_DIR", "DENO_DIR")
_HOMES = {
    "$CONFIG": ("XDG_CONFIG_HOME", ".config"),
    "$DATA": ("XDG_DATA_HOME", ".local/share"),
    "$CACHE": ("XDG_CACHE_HOME", ".cache"),
    "$CARGO": ("CARGO_HOME", ".cargo"),
    "$GO": ("GOPATH", "go"),
    "$GRADLE": ("GRADLE_USER_HOME", ".gradle"),
}


def lay_out(argv: Collection[str], context: ToolContext, guarded: Guarded) -> Layout:
    root, environment, decisions = str(context.root), context.environment, context.policy.decisions
    granted = _granted(context)
    caches = [*_places(_CACHES, environment), *(environment.get(name, "") for name in _CACHE_VARIABLES)]
    credentials = _resolved(_places(_CREDENTIALS, environment)) - _resolved(granted) - {root}
    private = {str(folder) for folder in context.private}
    hidden = credentials | private | guarded.hidden
    outer = _resolved(_outermost([*granted, *filter(os.path.lexists, caches)], root))
    writable = {path for path in outer if not is_under(path, [*private, root])}
    may_write = decisions[Capability.WRITE] is not Decision.DENY
    for folder in private:
        if is_under(folder, [*writable, root]):  # else a command could make it, and fill it
            os.makedirs(folder, 0o700, exist_ok=True)

    shared = _resolved(["/tmp", "/var/tmp", *_places("$CACHE", environment)])
    scratch = {path for path in shared if not is_under(path, [*writable, root, *hidden])}
    named = "\n".join([root, *argv, *environment.values(), *writable, *guarded.read_only, sys.prefix])
    shown = {path for folder in scratch for path in _named_in(folder, named)} - writable - scratch - {root}
    shown |= {word for word in argv if os.path.dirname(word) in scratch and os.path.isfile(word)} - writable
    in_reach = {path for path in guarded.read_only if is_under(path, [*writable, root])}
    sockets = {*_sockets(), *_resolved([f"/tmp/tmux-{os.getuid()}", "/tmp/.X11-unix"])}
    hidden |= {path for path in sockets if not is_under(path, [*writable, root])}
    read_only = _not_nested(in_reach, hidden, root) | (shown - hidden) | (set() if may_write else {root})
    if context.worktree and context.worktree != context.root:
        read_only.add(str(context.worktree))  # the rest of the repository, which the state folder would hide
    if context.clone:
        read_only.add(str(context.clone))
    hidden = _not_nested(hidden, set(), root)
    if len(read_only) + len(hidden) > limits.GUARDED_PATHS:
        raise ToolError(
            "cannot_confine",
            f"Not run: over {limits.GUARDED_PATHS:,} paths would have to be guarded. "
            "Ask the user for deny rules that name folders instead of files.",
        )
    return Layout(
        writable=tuple(writable | ({root} if may_write else set())),
        read_only=tuple(read_only),
        hidden=tuple(hidden),
        scratch=tuple(scratch),
        network=decisions[Capability.NETWORK] is Decision.ALLOW,
        ports=context.confinement.ports,
    )


def home_of(environment: Mapping[str, str]) -> str:
    return environment.get("HOME") or os.path.expanduser("~")


def _granted(context: ToolContext) -> list[str]:
    home = home_of(context.environment)
    paths = [os.path.normpath(home + it[1:] if it[0] == "~" else it) for it in context.confinement.writable]
    for path in paths:
        with suppress(OSError):
            os.makedirs(path)
    return paths


def _places(table: str, environment: Mapping[str, str]) -> Iterator[str]:
    home = home_of(environment)
    starts = {"": [""], "~": [home]}
    for key, (name, usual) in _HOMES.items():
        starts[key] = [f"{home}/{usual}", environment.get(name) or f"{home}/{usual}"]
    for place in table.split():
        start, slash, rest = place.partition("/")
        yield from (folder + slash + rest for folder in starts[start])


def _resolved(paths: Iterable[str]) -> set[str]:
    return {os.path.realpath(path) for path in paths if path.startswith("/") and os.path.exists(path)}


def _outermost(paths: Collection[str], root: str) -> Iterator[str]:
    """One command could replace a path in a writable folder with a symlink, for the next to follow."""
    writable = _resolved(paths) | {root}
    for path in paths:
        if not any(os.path.realpath(folder) in writable for folder in above(path)):
            yield path


def _not_nested(paths: set[str], hidden: set[str], root: str) -> set[str]:
    """Without those that another already covers. The workspace shows even inside a hidden folder."""
    covers = (paths | hidden) - {root}
    inner = covers - set(above(root))
    return {path for path in paths if (inner if is_under(path, [root]) else covers).isdisjoint(above(path))}


def _named_in(folder: str, text: str) -> list[str]:
    """These keep their real paths, where the other folders of /tmp are links."""
    names = set(re.findall(re.escape(folder) + r"/([^/:\n]+)", text)) - {".", "..", ".outside"}
    return [f"{folder}/{name}" for name in names if os.path.isdir(f"{folder}/{name}")]


def _sockets() -> Iterator[str]:
    """A read-only mount does not stop a connection, and only the newest Landlock does."""
    paths = unix_sockets()
    with suppress(OSError):  # one that was mounted into a container is not in the table
        paths.update(f"/run/{name}" for name in os.listdir("/run"))
    for path in paths:
        with suppress(OSError):
            if path.startswith("/") and stat.S_ISSOCK(os.stat(path).st_mode):
                yield os.path.realpath(path)
