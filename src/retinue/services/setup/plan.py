"""One plan for many files. A problem with one file becomes a finding, and does not stop the others."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from retinue.core.digests import digest_of
from retinue.core.errors import ConflictError, RetinueError
from retinue.core.health import Finding
from retinue.core.ports.providers import Profile
from retinue.core.ports.registration import HookFile, HookSettings, Registration
from retinue.services.admission.skills.reading import Skill, SkillFile, files_of
from retinue.services.context.app import AppContext
from retinue.services.setup.launcher import hook_command, server_command
from retinue.services.setup.planning import target
from retinue.services.setup.planning.copies import Copy
from retinue.services.setup.planning.edits import Edit, plan_server_entry
from retinue.services.setup.planning.hooks import HookTable
from retinue.services.setup.receipts import Part, Receipt, all_receipts, receipt_path
from retinue.system.programs import find_program

AREAS: dict[Part, str] = {"server": "registrations", "hooks": "hooks", "skill": "skills"}
_RESTORE_HINT = "`retinue setup` puts it back."


class SetupPlan:
    """The edits and findings for one setup command. Planning writes nothing and starts nothing."""

    def __init__(self, app: AppContext) -> None:
        self.app = app
        self.edits: list[Edit] = []
        self.findings: list[Finding] = []
        self.receipts = all_receipts(app.folders.state)
        self._command = server_command(app.environ)
        self._pending: dict[Path, bytes | None] = {}

    @property
    def digest(self) -> str:
        return digest_of([edit.plan.digest for edit in self.edits])

    @property
    def steps(self) -> dict[str, str]:
        """The summary of each step, with its diff. The files of one skill share a step."""
        return {edit.plan.summary: edit.plan.diff for edit in self.edits}

    @property
    def has_failed(self) -> bool:
        return any(finding.level == "error" for finding in self.findings)

    def detected(self) -> list[Profile]:
        """Return the providers whose program is on PATH, or whose settings exist."""
        environ = self.app.environ
        return [
            each
            for each in self.app.providers.values()
            if each.registration
            if find_program(each.command[0], environ)
            or os.path.lexists(each.registration(environ, self._command).path)
        ]

    def recorded(self, part: Part) -> list[Receipt]:
        """Return one receipt for each entry or copy of a part."""
        found = {
            each.copy or each.path: each for each in self.receipts.values() if each.part == part and each.path
        }
        for profile in self.app.providers.values() if part == "server" else ():
            if profile.registration:  # A receipt with no `path` is found by its file's name.
                ours = profile.registration(self.app.environ, self._command)
                for path in map(os.path.realpath, (ours.path, *ours.other_paths)):
                    if receipt_path(self.app.folders.state, Path(path), ours.keys) in self.receipts:
                        found.setdefault(path, Receipt(provider=profile.id, path=path))
        return [found[place] for place in sorted(found)]

    def server(self, provider: str, path: str | None = None) -> None:
        """Plan a provider's MCP server entry. Given a recorded `path`, only update what is there."""
        with self.reporting("server"):
            edit = self._server(provider, path, remove=False)
            if path and edit.plan.step == "add":
                self.warn("server", f"The entry for `retinue mcp` is gone from {path}.", _RESTORE_HINT)
            elif edit.plan.step == "update" and not edit.receipt_file.exists():
                message = f"The entry for `retinue mcp` in {edit.plan.path} is your own, and stays as it is."
                self.warn("server", message, f"`retinue setup {provider}` renews it.")
            else:
                self._add_edits([edit])

    def remove_server(self, receipt: Receipt) -> None:
        with self.reporting("server"):
            edit = self._server(receipt.provider, receipt.path, remove=True)
            if edit.plan.step == "remove" and not receipt.is_adopted:
                self._add_edits([edit])
                return
            if edit.plan.step == "remove":
                message = f"The entry for `retinue mcp` in {receipt.path} was there before setup, and stays."
                self.warn("server", message, f"`retinue setup {receipt.provider} --remove` takes it out.")
            summary = f"forget the entry for {receipt.provider} in {receipt.path}"
            plan = replace(edit.plan, step="tidy", needed=True, summary=summary, diff="")
            self._add_edits([replace(edit, plan=plan, after=edit.before)])

    def hooks(self, provider: str, path: str | None = None) -> None:
        """Plan a provider's hooks. Given a recorded `path`, only update what is there."""
        with self.reporting("hooks"):
            ours = self._hooks(provider, path)
            if isinstance(ours, HookFile):
                place = Path(path) if path else target.real_path(ours.path.parent) / ours.path.name
                copy = self.copy(Receipt(provider=provider, part="hooks", copy=str(place)))
                self._write(copy, {place: SkillFile(ours.text.encode())}, restore=not path)
            elif ours:
                table = HookTable(provider, ours, self.app.folders.state, self._pending)
                if path and table.missing:
                    self.warn(
                        "hooks",
                        f"{path} has lost Retinue's hook for {', '.join(table.missing)}.",
                        _RESTORE_HINT,
                    )
                self._add_edits([table.install(restore=not path)])

    def remove_hooks(self, receipt: Receipt) -> None:
        if receipt.copy:
            self.remove_copy(receipt)
            return
        with self.reporting("hooks"):
            ours = self._hooks(receipt.provider, receipt.path)
            if isinstance(ours, HookSettings):
                self._add_edits(
                    [HookTable(receipt.provider, ours, self.app.folders.state, self._pending).remove()]
                )

    def skill(self, profile: Profile, skill: Skill, source: str = "") -> None:
        with self.reporting("skill"):
            if profile.skills:
                place = target.real_path(profile.skills(self.app.environ)) / skill.name
                template = Receipt(provider=profile.id, part="skill", copy=str(place), source=source)
                self.update_skill(template, skill, restore=True)

    def update_skill(self, template: Receipt, skill: Skill, *, restore: bool) -> None:
        files = {Path(template.copy, name): content for name, content in files_of(skill).items()}
        self._write(self.copy(template), files, restore=restore)

    def remove_copy(self, receipt: Receipt) -> None:
        with self.reporting(receipt.part):
            copy = self.copy(receipt)
            if copy.condition == "edited":
                self.warn(receipt.part, f"You have edited {copy.place}, so it stays.", "Delete it yourself.")
            self._add_edits(copy.remove())

    def copy(self, receipt: Receipt) -> Copy:
        title = f"the skill {Path(receipt.copy).name}" if receipt.part == "skill" else "Retinue's hooks"
        template = Receipt(
            provider=receipt.provider, part=receipt.part, copy=receipt.copy, source=receipt.source
        )
        return Copy(title, template, self.app.folders.state, self.receipts)

    def warn(self, part: Part, message: str, hint: str | None) -> None:
        self._add_finding(Finding(AREAS[part], "warning", message, hint))

    @contextmanager
    def reporting(self, part: Part) -> Iterator[None]:
        """Turn an error in the block into a finding."""
        try:
            yield
        except ConflictError as error:
            self.warn(part, error.message, error.hint)
        except RetinueError as error:
            self._add_finding(Finding(AREAS[part], "error", error.message, error.hint))
        except OSError as error:
            message = f"Cannot read {error.filename}: {error.strerror}."
            self._add_finding(Finding(AREAS[part], "error", message, "Fix that, and try again."))

    def _add_finding(self, finding: Finding) -> None:
        if all(finding.message != each.message for each in self.findings):
            self.findings.append(finding)

    def _add_edits(self, edits: Sequence[Edit]) -> None:
        for edit in edits:
            if edit.plan.needed:
                self.edits.append(edit)
                self._pending[Path(edit.plan.path)] = edit.after

    def _write(self, copy: Copy, files: dict[Path, SkillFile], *, restore: bool) -> None:
        part = copy.template.part
        move_hint = "To get Retinue's, move yours away and install it again."
        if files.keys() & self._pending.keys():  # Two providers share one folder.
            return
        if copy.condition == "foreign":
            self.warn(part, f"{copy.place} is not Retinue's, and stays as it is.", move_hint)
        elif copy.condition == "edited" or copy.conflicts_with(files):
            self.warn(part, f"You have edited {copy.place}, and it stays as it is.", move_hint)
        elif copy.condition == "missing" and not restore:
            hint = f"`retinue skills install {copy.template.source}` puts it back."
            self.warn(
                part, f"{copy.place} is gone, or part of it.", hint if copy.template.source else _RESTORE_HINT
            )
        else:
            self._add_edits(copy.write(files))

    def _server(self, provider: str, path: str | None, *, remove: bool) -> Edit:
        def register(command: Sequence[str]) -> Registration:
            known = self.app.providers[provider].registration
            assert known
            ours = known(self.app.environ, command)
            return replace(ours, path=Path(path), other_paths=()) if path else ours

        state = self.app.folders.state
        return plan_server_entry(
            provider, register, self._command, state, remove=remove, pending=self._pending
        )

    def _hooks(self, provider: str, path: str | None) -> HookSettings | HookFile | None:
        if not (known := self.app.providers[provider].hooks):
            return None
        ours = known(self.app.environ, hook_command(self._command[:-1], provider))
        return replace(ours, path=Path(path)) if path else ours
