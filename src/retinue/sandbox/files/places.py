"""Where the system, toolchains, caches and credentials usually are."""

import os
from collections.abc import Iterator, Mapping

SYSTEM = """
    /usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /nix /gnu /snap /run/current-system
    /etc/resolv.conf /etc/localtime /var/lib/dpkg /var/lib/rpm /var/lib/pacman /var/lib/snapd/snap
    /var/lib/ca-certificates /var/lib/alternatives /var/lib/gems /var/lib/texmf /var/cache/fontconfig
    /home/linuxbrew/.linuxbrew /System /Library /Applications /private/var/db /private/var/select
"""
TOOLCHAINS = """
    ~/.pyenv ~/.rye/py ~/.pixi/envs ~/.local/pipx ~/.local/lib $DATA/pipx $DATA/uv/python $DATA/uv/tools
    $DATA/pypoetry ~/miniconda3 ~/anaconda3 ~/miniforge3 ~/mambaforge ~/micromamba ~/.conda/envs
    ~/.nvm $CONFIG/nvm ~/.volta ~/.fnm $DATA/fnm ~/.nodenv $DATA/pnpm ~/.bun/install/global ~/.npm-global
    $CONFIG/yarn/global ~/.rustup $CARGO/bin $CARGO/env ~/sdk ~/.goenv ~/.gvm ~/.sdkman ~/.jdks ~/.jenv
    ~/.m2/toolchains.xml ~/.konan ~/Android/Sdk ~/.dotnet/sdk ~/.dotnet/shared ~/.dotnet/host
    ~/.rbenv ~/.rvm ~/.gem/ruby $DATA/gem/ruby ~/.ghcup ~/.opam ~/.asdf ~/.tool-versions $DATA/mise
    $CONFIG/mise ~/.linuxbrew ~/.nix-profile $CONFIG/git/ignore $CONFIG/git/attributes
"""
CACHES = """
    $CACHE/pip $CACHE/uv $CACHE/pypoetry/cache $CACHE/pypoetry/artifacts $CACHE/pypoetry/virtualenvs
    $CACHE/pdm $CACHE/pre-commit $DATA/virtualenvs $DATA/hatch ~/.virtualenvs ~/.npm $CACHE/yarn $CACHE/pnpm
    $CACHE/node $CACHE/node-gyp $CACHE/deno $CACHE/ms-playwright $CACHE/puppeteer $CACHE/Cypress
    $DATA/pnpm/store ~/.bun/install/cache ~/.yarn/berry/cache $CACHE/go-build $CACHE/golangci-lint $GO/pkg
    $CARGO/registry $CARGO/git $CACHE/ccache $CACHE/sccache ~/.ccache $CACHE/zig $CACHE/composer
    $GRADLE/caches $GRADLE/jdks $GRADLE/native $GRADLE/wrapper ~/.m2/repository ~/.m2/wrapper ~/.ivy2/cache
    $CACHE/coursier ~/.sbt/boot ~/.nuget/packages ~/.pub-cache/hosted $CACHE/opencode
"""
TOOL_SETTINGS = """
    ~/.gitconfig $CONFIG/git/config /etc/gitconfig ~/.npmrc ~/.yarnrc ~/.yarnrc.yml ~/.bunfig.toml
    $CONFIG/pnpm/rc $CONFIG/pip/pip.conf ~/.pip/pip.conf /etc/pip.conf $CONFIG/uv/uv.toml ~/.condarc
    $CONFIG/pypoetry/config.toml $CARGO/config.toml $CARGO/config $CONFIG/go/env ~/.m2/settings.xml
    $GRADLE/gradle.properties ~/.gemrc /etc/xdg/pip/pip.conf /etc/npmrc /etc/uv/uv.toml
"""
CREDENTIALS = """
    ~/.ssh ~/.gnupg ~/.aws ~/.azure ~/.kube ~/.docker ~/.oci ~/.password-store ~/.secrets ~/.pki ~/.mozilla
    ~/.netrc ~/.pypirc ~/.pgpass ~/.my.cnf ~/.git-credentials ~/.vault-token ~/.s3cfg ~/.boto
    $CARGO/credentials $CARGO/credentials.toml ~/.gem/credentials ~/.terraform.d/credentials.tfrc.json
    ~/.m2/settings-security.xml ~/.Xauthority ~/.bash_history ~/.zsh_history
    ~/.claude ~/.claude.json ~/.codex ~/.gemini $DATA/opencode/auth.json $DATA/keyrings $DATA/kwalletd
    $CONFIG/gcloud $CONFIG/gh $CONFIG/glab-cli $CONFIG/hub $CONFIG/op $CONFIG/rclone $CONFIG/sops
    $CONFIG/git/credentials $CONFIG/github-copilot $CONFIG/containers/auth.json $CONFIG/google-chrome
    $CONFIG/chromium $CONFIG/doctl $CACHE/huggingface/token $CACHE/huggingface/stored_tokens
    /run/secrets /run/credentials
"""
"""These stay hidden even inside a folder that is opened."""
CREDENTIAL_VARIABLES = """
    GOOGLE_APPLICATION_CREDENTIALS CLOUDSDK_CONFIG AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE
    AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE AZURE_CONFIG_DIR AZURE_CLIENT_CERTIFICATE_PATH
    AZURE_FEDERATED_TOKEN_FILE
"""
"""The variables that name a cloud's credentials in some other place, which is hidden likewise."""
STARTUP_FILES = "~/.bashrc ~/.bash_profile ~/.profile ~/.zshrc ~/.zshenv ~/.zprofile"

HOMES = {
    "$CONFIG": ("XDG_CONFIG_HOME", ".config"),
    "$DATA": ("XDG_DATA_HOME", ".local/share"),
    "$STATE": ("XDG_STATE_HOME", ".local/state"),
    "$CACHE": ("XDG_CACHE_HOME", ".cache"),
    "$CARGO": ("CARGO_HOME", ".cargo"),
    "$GO": ("GOPATH", "go"),
    "$GRADLE": ("GRADLE_USER_HOME", ".gradle"),
}
"""The folders that a variable can move out of the home folder."""


def places(table: str, home: str, environ: Mapping[str, str]) -> Iterator[str]:
    """Yield a table's paths, both where they usually are and where the environment has moved them."""
    starts = {"": [""], "~": [home]}
    for key, (name, usual) in HOMES.items():
        moved = filter(os.path.isabs, environ.get(name, "").split(os.pathsep))
        starts[key] = list(dict.fromkeys([f"{home}/{usual}", *moved]))
    for place in table.split():
        start, slash, rest = place.partition("/")
        yield from (folder + slash + rest for folder in starts[start])
