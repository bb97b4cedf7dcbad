"""The APIs that a run may call. Their catalogs are generated at admission and stored in the ledger."""

from collections.abc import Mapping, Sequence
from functools import partial

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from retinue.codegen.runner.catalog import GeneratorCatalog
from retinue.codegen.runner.gather import FetchScope
from retinue.codegen.runner.places import is_url, public_name
from retinue.config.repository import TOOLS, ApiSettings, SourceCommand, load_apis
from retinue.config.workspace import SETTINGS_FILE
from retinue.core.digests import digest
from retinue.core.errors import UsageError, suggest
from retinue.core.permissions.effects import DELEGATE, SEND
from retinue.core.permissions.policy import Policy
from retinue.core.ports.tools import Tool
from retinue.core.settings.apis import ApiGrant
from retinue.services.codegen.commands import run_outside_run
from retinue.services.codegen.fetching import under_deny_rules
from retinue.services.codegen.generation import api_inputs, confined_target, make_runner
from retinue.services.context.app import AppContext
from retinue.services.context.trust import is_trusted
from retinue.system.threads import run_outside_loop
from retinue.tools.agents import ASK_TOOLS
from retinue.tools.api.calling import ApiClient
from retinue.tools.api.catalog import CATALOG_FILE, ApiCatalog
from retinue.tools.api.credentials import Keyring
from retinue.tools.api.requests import server_of
from retinue.tools.api.toolbox import api_tools
from retinue.tools.registry import BUILT_IN


class Apis(Struct, frozen=True):
    """A run's APIs, with the catalog of each one's operations."""

    grants: tuple[ApiGrant, ...]
    catalogs: Mapping[str, bytes]
    """The content of each catalog, by its digest."""

    @classmethod
    def generate(
        cls, app: AppContext, names: Sequence[str], policy: Policy, *, is_for_agent: bool = False
    ) -> "Apis":
        """Generate the catalogs from the schemas as they are now, ignoring any output folder.

        `is_for_agent` says that an agent, and not the user, is starting the run.
        """
        require_trust(app)
        generators = GeneratorCatalog(str(app.workspace.root))
        tables = load_apis(app.workspace, generators)
        grants, catalogs = [], {}
        for name in dict.fromkeys(names):
            if not (table := tables.get(name)):
                hint = suggest(name, tables) if tables else "Run `retinue init`, or add that table."
                raise UsageError("bad_usage", f"There is no [apis.{name}] in {SETTINGS_FILE}.", hint)
            content = _generate(app, generators, name, table, policy, is_for_agent)
            grant = ApiGrant(
                name=name,
                catalog=digest(content),
                base_url=table.base_url or "",
                source=public_name(table.location) if is_url(table.location) else "",
                seconds=table.seconds,
            )
            _require_callable(grant, content)
            grants.append(grant)
            catalogs[grant.catalog] = content
        return cls(tuple(grants), catalogs)

    @classmethod
    def restore(cls, app: AppContext, grants: tuple[ApiGrant, ...]) -> "Apis":
        """Load the catalogs that a run was admitted with."""
        return cls(grants, {grant.catalog: app.reader.artifact(grant.catalog) for grant in grants})

    def tools(self, app: AppContext) -> list[Tool]:
        keyring = Keyring(app.config.credentials, app.environ)
        apis = [
            ApiClient(each, ApiCatalog(self.catalogs[each.catalog]), keyring, app.environ)
            for each in self.grants
        ]
        return api_tools(apis, taken={*BUILT_IN, *ASK_TOOLS, DELEGATE, SEND})


def require_trust(app: AppContext) -> None:
    if not is_trusted(app, app.workspace):
        message = "A workspace's APIs name the servers to call, which it cannot do until it is trusted."
        hint = (
            f"Read {SETTINGS_FILE}, then run `retinue trust`. Every change to it, yours too, ends the trust."
        )
        raise UsageError("untrusted", message, hint)


def _generate(
    app: AppContext,
    generators: GeneratorCatalog,
    name: str,
    table: ApiSettings,
    policy: Policy,
    is_for_agent: bool,
) -> bytes:
    root = app.workspace.root
    scope = under_deny_rules(FetchScope(str(root), lambda: True), policy)
    inputs = api_inputs(str(root), table.for_agents(), app.environ)
    if isinstance(table.source, SourceCommand):
        run = partial(
            run_outside_run, app.workspace, app.environ, name, table.source, policy, is_for_agent=is_for_agent
        )
        inputs = replace(inputs, command=run)
    target = confined_target(generators, table.for_agents(), scope, inputs, maps=False)
    runner = make_runner(root, app.environ, cache=True, formatters=False, check=False, force=False)
    artifacts = run_outside_loop(partial(runner.produce, replace(target, trusted=True))).artifacts
    errors = [issue for issue in artifacts.manifest.issues if issue.level == "error"]
    if CATALOG_FILE not in artifacts.files:
        why = "It has no operations."
        if errors:
            why = ": ".join(filter(None, [errors[0].location, errors[0].message]))
        raise UsageError("bad_api", f"The API `{name}` gives no tools. {why}", "See `retinue generate`.")
    return artifacts.files[CATALOG_FILE]


def _require_callable(grant: ApiGrant, content: bytes) -> None:
    try:
        catalog = ApiCatalog(content)
    except (msgspec.DecodeError, UnicodeError) as error:
        message = f"The catalog of `{grant.name}` cannot be read: {error}."
        raise UsageError("bad_api", message, f"See `retinue generators diff {TOOLS}`.") from None
    if not catalog.operations:
        raise UsageError("bad_api", f"The API `{grant.name}` has no operations that an agent can call.")
    if not any(server_of(grant, catalog, operation) for operation in catalog.operations):
        message = f"The schema of `{grant.name}` names no server that can be called."
        raise UsageError("bad_api", message, f"Set `base_url` in [apis.{grant.name}].")
