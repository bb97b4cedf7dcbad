"""What an agent program starts with: its environment, a private copy of its settings, and no keys."""

import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import ClassVar

import msgspec
from msgspec.structs import replace

from retinue.core.errors import UsageError
from retinue.core.ports.models import Price
from retinue.core.ports.providers import Profile
from retinue.core.ports.registration import home_of
from retinue.core.ports.sandbox import SandboxRequest
from retinue.core.ports.turns import ContinueRequest, DispatchRequest
from retinue.core.runs.usage import Payer
from retinue.drivers.external.gateway import ModelGateway
from retinue.drivers.external.login import LoginFile
from retinue.drivers.external.settings import SECRET_NAME, Settings, hosts_in, scripts_in, secrets_in
from retinue.models.kinds import KINDS
from retinue.models.registry import key_variables
from retinue.system.environment import PROXY_VARIABLES


class Credentials(msgspec.Struct, frozen=True):
    """What a program could pay with. Each is a text that tells it from others, or empty if it is missing."""

    key: str = ""
    login: str = ""
    chosen: Payer | None = None
    """What the program's own settings choose, if they do."""


class ProgramSetup:
    """The set-up of a program that Retinue knows nothing about. Each built-in provider has a subclass.

    The private folder is rebuilt for each launch, apart from the conversation. So nothing that a command
    plants there runs later, and the user's own folder is never written, but for a refreshed login.
    """

    own_variables: ClassVar[str] = r"(?!)"
    """A pattern for the variables that the program reads. Those that look secret are left out."""
    conversation_files: ClassVar[tuple[str, ...]] = ("home",)
    """Patterns for the paths in the private folder that last from one launch to the next."""
    assumed_price: ClassVar[Price | None] = None
    """For a program that prices its turns itself: what a model with no known price costs until then."""
    background_hosts: ClassVar[tuple[str, ...]] = ()

    def __init__(
        self,
        profile: Profile,
        request: DispatchRequest,
        environ: Mapping[str, str],
        gateway: ModelGateway,
        add_secrets: Callable[[Mapping[str, str]], None],
    ) -> None:
        """`add_secrets` is given the values to keep out of the record, each with a name."""
        self._add_secrets = add_secrets
        self.profile = profile
        self.request = request
        self.folder = request.folder
        self.environ = environ
        self.home = home_of(environ)
        self.gateway = gateway
        self.variables = {name: value for name, value in environ.items() if self.is_own_variable(name)}
        self.payer: Payer = "key"
        self.identity = ""
        """What tells the user's logins or keys apart, and outlasts a refresh. Only its digest is stored."""
        self.hosts: list[str] = []
        """The hosts that the program reaches itself, for its model or its login."""
        self.readable: list[Path] = []
        self.mapped: dict[str, str] = {}
        self.listens: list[int] = []
        self.arguments: list[str] = []
        self.logins: list[LoginFile] = []
        self.secrets: dict[str, str] = {}
        """The secrets that the program holds or has a placeholder for, each with a name."""
        self._scripts: list[str] = []
        self._server_hosts: list[str] = []

    def prepare(self) -> None:
        """Build the private folder and the variables."""
        is_overruled = self._choose_payer()
        if not (self.request.is_confined or is_overruled or self.folder.exists() or self.needs_folder()):
            self._use_own_settings()
        else:
            is_new = not self.folder.exists()
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            _clear(self.folder, self.conversation_files)
            if is_new and isinstance(self.request, ContinueRequest):
                self._adopt(self.request.binding.reveal(self.profile.id))
            self.build()
        if not self.request.is_confined:
            self.variables |= self.passed(PROXY_VARIABLES)
        self.variables |= self.passed(self.profile.settings.env)
        if self.payer == "login":
            for name in self.displacing_variables():
                self.variables.pop(name, None)
        self.secrets |= secrets_in(self.variables)
        self.secrets |= {key: self.secrets.get(key, "API key") for key in self.gateway.placeholders}
        for placeholder in self.gateway.placeholders.values():
            self.secrets.pop(placeholder, None)
        self._add_secrets(self.secrets)

    def sync_logins(self) -> None:
        for login in self.logins:
            self._add_secrets(login.sync())

    def sandbox_request(self, command: Collection[str]) -> SandboxRequest:
        access = self.profile.settings
        return SandboxRequest(
            table=f"providers.{self.profile.id}",
            access=replace(access, hosts=(*access.hosts, *self._server_hosts)),
            command=(*command, *self._scripts),
            folder=self.folder,
            readable=tuple(map(str, self.readable)),
            replaced=self.request.replaced,
            mapped=self.mapped,
            ports=self.gateway.ports,
            listens=tuple(self.listens),
            hosts=tuple(self.hosts),
            background_hosts=self.background_hosts,
        )

    def build(self) -> None:
        """Fill the private folder, and give the program placeholders for its keys.

        Any program can be given the vendors whose base URL has a usual variable. Its conversation may be
        anywhere in its home folder, so all of that is kept.
        """
        (self.folder / "home").mkdir(exist_ok=True)
        self.mapped[str(self.home)] = str(self.folder / "home")
        for kind in {kind.url_variable: kind for kind in KINDS.values() if kind.key_variables}.values():
            if kind.url_variable and self.passed(set(kind.key_variables) - set(self.profile.settings.env)):
                self.route_variables(self.environ, kind.url_variable, kind.url, kind.key_variables)

    def credentials(self) -> Credentials:
        return Credentials()

    def displacing_variables(self) -> Iterable[str]:
        """Return the variables that would keep the program from using its login."""
        return ()

    def filters_model_requests(self) -> bool:
        """Return whether all that the program sends its model passes the gateway, which hides secrets."""
        return bool(self.gateway.ports) and not self.hosts

    def needs_folder(self) -> bool:
        """Return whether the program needs private settings even if it is not confined."""
        return False

    def import_conversation(self, session: str) -> None:
        """Copy a session that the program keeps in the user's own folder into the private one."""

    def passed(self, names: Iterable[str]) -> dict[str, str]:
        return {name: self.environ[name] for name in names if self.environ.get(name)}

    def route_variables(
        self, source: Mapping[str, str], url_variable: str, usual_url: str, names: Iterable[str]
    ) -> None:
        """Send the program's requests through the gateway, with a placeholder in each of these variables."""
        keys = {name: source[name] for name in names if source.get(name)}
        self.variables[url_variable] = self.gateway.route(
            source.get(url_variable) or usual_url, *keys.values()
        )
        self.variables |= {name: self.gateway.placeholder(key) for name, key in keys.items()}
        self.secrets |= {key.strip(): name for name, key in keys.items()}

    def take_in(self, settings: Settings, servers: object) -> None:
        """Open what the user's settings name: the scripts of hooks and servers, and the servers' hosts."""
        self._scripts += scripts_in(settings, str(self.home))
        self._server_hosts += hosts_in(servers)
        self.secrets |= secrets_in(settings)

    def write(self, name: str, content: Settings | str) -> None:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600, exist_ok=False)
        path.write_bytes(content.encode() if isinstance(content, str) else msgspec.json.encode(content))

    def write_login(self, real: Path, name: str, login: Settings) -> None:
        """Write a copy of a login, whose refreshes will be passed on."""
        if login:
            self.write(name, login)
            self.secrets |= secrets_in(login)
            self.logins.append(LoginFile(real, self.folder, name, login))

    def link(self, real: Path, patterns: str, into: str = "") -> None:
        """Show the user's files that match, read-only. The program can add files beside them."""
        for path in sorted({path for pattern in patterns.split() for path in real.glob(pattern)}):
            entries = list(path.iterdir()) if path.is_dir() and path.name != "node_modules" else [path]
            self.readable += [path, *entries]
            for entry in entries:
                link = self.folder / into / entry.relative_to(real)
                if not (entry.name.startswith(".system") or os.path.lexists(link)):
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(entry)

    def copy(self, real: Path, patterns: Iterable[str], into: str = "") -> None:
        for path in (path for pattern in patterns for path in real.glob(pattern)):
            target = self.folder / into / path.relative_to(real)
            target.parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if path.is_dir() else shutil.copy2)(path, target)

    def _choose_payer(self) -> bool:
        """Set the payer, and return whether `auth` has changed it.

        A key that is merely in the environment never displaces a login, since it may be there for others.
        """
        found, wanted = self.credentials(), self.profile.settings.auth
        usual = found.chosen or ("login" if found.login else "key")
        self.payer = wanted or usual
        self.identity = found.login if self.payer == "login" else found.key
        if wanted and not self.identity:
            setting = f'[providers.{self.profile.id}] has auth = "{wanted}"'
            message = f"In config.toml, {setting}, and Retinue finds no {wanted} for {self.profile.title}."
            raise UsageError("bad_settings", message, "Provide one, or remove that line.")
        return self.payer != usual

    def _adopt(self, session: str) -> None:
        try:
            if re.fullmatch(r"[\w-]+", session):
                self.import_conversation(session)
        except BaseException:  # A folder that exists counts as complete.
            shutil.rmtree(self.folder, ignore_errors=True)
            raise

    def _use_own_settings(self) -> None:
        keys = key_variables({}) if self.profile.keys is None else self.profile.keys
        own = (name for name in self.environ if re.fullmatch(self.own_variables, name))
        self.variables |= self.passed([*own, *keys, *self.profile.logins, "DBUS_SESSION_BUS_ADDRESS"])

    def is_own_variable(self, name: str) -> bool:
        return bool(re.fullmatch(self.own_variables, name)) and not SECRET_NAME.search(name)


def _clear(folder: Path, kept: Collection[str], prefix: str = "") -> None:
    """Delete all in a folder that no pattern keeps, following no link."""
    for entry in folder.iterdir():
        name, is_folder = prefix + entry.name, entry.is_dir() and not entry.is_symlink()
        if not entry.is_symlink() and any(fnmatchcase(name, pattern) for pattern in kept):
            continue
        if not is_folder:
            entry.unlink()
            continue
        entry.chmod(0o700)
        _clear(entry, kept, f"{name}/")
        if not any(entry.iterdir()):
            entry.rmdir()
