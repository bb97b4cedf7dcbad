"""Plans edits to whole files, such as a skill's. Retinue owns them as long as their digests match."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from retinue.services.admission.skills.reading import SkillFile
from retinue.services.setup.planning import target
from retinue.services.setup.planning.edits import Edit, Step, plan_of
from retinue.services.setup.receipts import Receipt, receipt_path
from retinue.system.files import current_digest

Condition = Literal["absent", "foreign", "edited", "missing", "intact"]


class Copy:
    """A file or a folder that setup copies, which is updated or left alone as a whole."""

    def __init__(self, title: str, template: Receipt, state: Path, receipts: Mapping[Path, Receipt]) -> None:
        """`template` holds what the receipts of the copy's files have in common."""
        self.title = title
        self.template = template
        self._state = state
        self.place = Path(template.copy)
        self._owned = {Path(each.path): each for each in receipts.values() if each.copy == template.copy}

    @cached_property
    def condition(self) -> Condition:
        if not self._owned:
            return "foreign" if os.path.lexists(self.place) else "absent"
        found = {path: current_digest(path) for path in self._owned}
        for path, receipt in self._owned.items():
            if found[path] not in (None, *receipt.digests) or os.path.realpath(path) != str(path):
                return "edited"
        return "intact" if all(found.values()) else "missing"

    def conflicts_with(self, files: Mapping[Path, SkillFile]) -> bool:
        """Return whether the user has put a file where the new version has one."""
        return any(os.path.lexists(path) for path in files.keys() - self._owned.keys())

    def write(self, files: Mapping[Path, SkillFile]) -> list[Edit]:
        """Return the edits that make the copy hold exactly `files`."""
        step: Step = "add" if self.condition == "absent" else "update"
        summary = f"{step} {self.title} for {self.template.provider} in {self.place}"
        edits = [self._edit(path, "remove", summary, None) for path in self._owned if path not in files]
        written = (self._edit(path, step, summary, content) for path, content in files.items())
        return edits + [edit for edit in written if edit.before != edit.after]

    def remove(self) -> list[Edit]:
        """Return the edits that remove the copy. An edited copy stays, and is the user's from then on."""
        step: Step = "tidy" if self.condition == "edited" else "remove"
        verb = "forget" if step == "tidy" else step
        summary = f"{verb} {self.title} for {self.template.provider} in {self.place}"
        return [self._edit(path, step, summary, None) for path in self._owned]

    def _edit(self, path: Path, step: Step, summary: str, content: SkillFile | None) -> Edit:
        before = path.read_bytes() if step != "tidy" and path.exists() else None
        after = content.data if content else None
        if before != after:
            target.check_writable(path)
        plan = plan_of(self.template.provider, path, step, summary, "", (before, after))
        previous = self._owned.get(path, self.template)
        receipt = replace(
            self.template,
            path=str(path),
            digests=tuple(each for each in (plan.after, plan.before) if each),
            made_folders=previous.made_folders,
            writer=previous.writer,
        )
        mode = 0o777 if content and content.is_program else 0o666
        return Edit(plan, before, after, receipt, receipt_path(self._state, path, ()), new_mode=mode)
