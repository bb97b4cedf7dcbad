"""Working out what a request to an agent gets, from its definition, the settings and trust."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from retinue.config.repository import GUIDANCE_FILE, read_guidance
from retinue.core.errors import UsageError
from retinue.core.limits import UNPRICED_TOKENS
from retinue.core.permissions.policy import Policy
from retinue.core.ports.tools import Tool
from retinue.core.runs.budget import Budget
from retinue.services.admission.agents import AgentRegistry
from retinue.services.admission.authority import Authority, untrusted_note
from retinue.services.admission.drivers import build_driver, default_model
from retinue.services.admission.request import RunRequest
from retinue.services.admission.skills.tool import skill_tool_and_instructions
from retinue.services.admission.spec import build_spec, without_secrets
from retinue.services.context.app import AppContext
from retinue.services.context.trust import is_trusted, project_files, restrictions

if TYPE_CHECKING:
    from retinue.services.admission.apis import Apis


class ResolvedAgent:
    """The spec and driver for one request to an agent. Constructing it raises if the request is refused."""

    def __init__(self, app: AppContext, request: RunRequest) -> None:
        self.app = app
        self.request = request
        self.parent = request.parent
        # A conversation does not pass to a member who has since taken its agent's name.
        is_continued = request.continues and request.continues.agent == request.agent
        self.agents = AgentRegistry(app, app.workspace, with_team=not is_continued)
        file = self.agents.find(request.agent)
        self.definition = self.agents.load(file)
        self.is_untrusted = file.origin == "workspace" and not self.agents.trusted
        """Whether the agent's file comes from a repository that the user has not trusted."""
        self.profile = app.providers[self.definition.settings.provider]
        authority = Authority(app, self.definition, self.parent, trusted=self.agents.trusted)
        self.notes = authority.notes

        self._check_origin()
        schema = self._schema()
        permissions = authority.permissions(request, from_repository=file.origin == "workspace")
        trusted = not request.remote and self._trusts_project_files()
        apis = self._apis(permissions.policy)
        skill_tools, skills = self._skills()
        self.driver = build_driver(app, self.definition, self._model(), [*request.tools, *skill_tools], apis)
        if self._lifts_unpriced_cap():
            permissions = replace(
                permissions, budget=permissions.budget.capped_by(Budget(tokens=UNPRICED_TOKENS))
            )
        self.artifacts = tuple(apis.catalogs.values()) if apis else ()
        self.spec = build_spec(
            without_secrets(app, self.definition),
            self.driver,
            permissions,
            instructions=app.secrets.hide(self._instructions(trusted, skills)),
            trusted=trusted,
            restrictions=restrictions(app, app.workspace, self.profile) if self.profile.is_external else (),
            delegates=self._delegates(),
            mcp=self._mcp(),
            apis=apis.grants if apis else (),
            schema=schema,
        )

    def _check_origin(self) -> None:
        if any(file.name == self.request.agent for file in self.agents.ignored):
            self._note_untrusted(f"its own `{self.request.agent}` agent is ignored")
        if self.is_untrusted and self.profile.is_external:
            message = (
                f"`{self.definition.name}` chooses the provider `{self.profile.id}`, and is not trusted."
            )
            raise UsageError("untrusted", message, "Read its file, then run `retinue trust`.")

    def _lifts_unpriced_cap(self) -> bool:
        """Return whether only an untrusted file's token budget would lift the cap on an unpriced model."""
        is_users = self.request.budget.tokens or self.app.config.budget.tokens
        is_files = self.is_untrusted and self.definition.settings.budget.tokens and not is_users
        return bool(is_files and not self.driver.measures("cost"))

    def _schema(self) -> str:
        if self.request.schema is None:
            return ""
        from retinue.services.admission.schemas import schema_text

        return self.app.secrets.hide(schema_text(self.request.schema))

    def _skills(self) -> tuple[Sequence[Tool], str]:
        if self.profile.is_external:  # Another program finds its skills by itself.
            return [], ""
        return skill_tool_and_instructions(self.app, self.definition, self.notes)

    def _model(self) -> str | None:
        if self.request.model:
            return self.request.model
        if (earlier := self.request.continues) and earlier.agent == self.request.agent:
            return earlier.model
        if wanted := self.definition.settings.model:
            if not self.is_untrusted:
                return wanted
            self._note_untrusted(f"its agent cannot choose the model `{wanted}`")
        if self.parent and self.parent.run.provider == self.profile.id:
            return self.parent.run.model
        return default_model(self.app, self.profile)

    def _trusts_project_files(self) -> bool:
        """Return whether the provider may load its own settings from the repository."""
        trusted = is_trusted(self.app, self.app.workspace, self.profile)
        if not trusted and (files := project_files(self.app.workspace, self.profile)):
            names = [path.name for path in files]
            more = (
                ", and has no MCP server's tools, nor Retinue's"
                if self.profile.restricted_by in names
                else ""
            )
            self._note_untrusted(f"{self.profile.title} does not load {', '.join(names)}{more}")
        return trusted

    def _delegates(self) -> tuple[str, ...]:
        names = self.definition.settings.delegates
        if names is None:
            names = tuple(sorted(self.agents.files.keys() - {self.definition.name}))
        if not self.is_untrusted:
            return names
        # Naming a delegate would otherwise be a way to choose a provider or a model.
        own = tuple(name for name in names if self.agents.find(name).origin in ("workspace", "built-in"))
        if self.definition.settings.delegates and own != names:
            self._note_untrusted(f"its agent cannot delegate to {', '.join(sorted(set(names) - set(own)))}")
        return own

    def _mcp(self) -> tuple[str, ...]:
        if (entries := self.definition.settings.mcp) and self.is_untrusted:
            self._note_untrusted(f"its agent cannot use the MCP tools of {', '.join(entries)}")
            return ()
        return entries

    def _apis(self, policy: Policy) -> "Apis | None":
        if not (names := [*self.definition.settings.apis, *self.request.apis]):
            return None
        from retinue.services.admission.apis import Apis

        is_for_agent = self.parent is not None and not self.request.is_step
        return Apis.generate(self.app, names, policy, is_for_agent=is_for_agent)

    def _instructions(self, trusted: bool, skills: str) -> str:
        parts = [self.definition.prompt, skills]
        if names := self.definition.settings.delegates:
            listed = (f"- {name}: {self.agents.describe(name)}".rstrip(": ") for name in names)
            parts.append("\n".join(["# The agents that you may ask\n", *listed]))
        name: str | None = GUIDANCE_FILE
        if self.profile.is_external:  # A program that is trusted reads its guidance file by itself.
            blocker = self.profile.restricted_by
            reads_it = trusted or (blocker and not (self.app.workspace.root / blocker).exists())
            name = None if reads_it else self.profile.guidance_file
        if name and (guidance := read_guidance(self.app.workspace, name)):
            parts.append(f"# The repository's {name}\n\n{guidance}")
        return "\n\n".join(filter(None, parts))

    def _note_untrusted(self, what: str) -> None:
        self.notes.append(untrusted_note(what))
