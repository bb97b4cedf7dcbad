"""What a task's author and its reviewer are told."""

from collections.abc import Iterable, Sequence

from retinue.services.fixing.checks import Check
from retinue.services.fixing.prompts import DATA_WARNING, failures, fenced
from retinue.services.fixing.suspects import Flag
from retinue.services.tasks.rendering import finding_text, flag_text
from retinue.services.tasks.report import Review, TaskCheck

NO_EDITS = "You changed no file in your last turn. Describing a change does not make it: use your tools."
GO_ON = "You were interrupted. Finish the task, as far as it is not done."
WAS_STOPPED = "Your last turn was cut short. Finish the task, and end with your summary."
_ENDING = (
    "Once the files are changed, end with a few plain sentences on the whole change, for its commit message."
)
_RULES = "Do not skip, weaken or delete a test, or suppress an error, to make a check pass."


def first(request: str, commands: Iterable[str]) -> str:
    listed = ", ".join(f"`{command}`" for command in commands)
    checks = (
        f"Retinue then runs {listed} on a clean checkout, without ignored files. {_RULES} " if listed else ""
    )
    return f"{request}\n\n---\nMake this change in the files here. You need not commit. {checks}{_ENDING}"


def failing(checks: Sequence[TaskCheck], moved_target: str | None = None) -> str:
    opening = "Retinue ran the checks on a clean checkout of your work, and they fail."
    if moved_target:
        opening = (
            f"Your work passed, but other work has since landed on `{moved_target}`. "
            "The files here now hold both, and together they fail the checks. Keep the intent of both."
        )
    if old := [check.name for check in checks if check.fails_on_base]:
        opening += f" These failed before your change too: {', '.join(old)}."
    return "\n".join([f"{opening} Fix the cause. {_RULES} {_ENDING}\n", DATA_WARNING, failures(checks)])


def conflicting(target: str, commit: str, conflicts: Iterable[str]) -> str:
    opening = (
        f"Other work has landed on `{target}`, and conflicts with yours. The files here now hold both. "
        f"Between conflict markers, that of `{target}` comes first. Edit the files to keep the intent of "
        f"both, and remove the markers. A file without markers holds one side only: `git show {commit}:PATH` "
        f"gives yours. {_ENDING}\n"
    )
    return "\n".join([opening, DATA_WARNING, fenced("\n".join(conflicts))])


def unfinished(what: str) -> str:
    return f"Your work cannot be checked, since it has {what}. Finish that. {_ENDING}"


def rejected(review: Review) -> str:
    findings = "\n".join([review.summary, *map(finding_text, review.findings)])
    opening = "The checks pass, but a reviewer has rejected your work. Fix what is right in these findings."
    return f"{opening} {_RULES} {_ENDING}\n\n{fenced(findings)}"


def review(request: str, base: str, patch: str, flags: Sequence[Flag], old_tests: Sequence[Check]) -> str:
    parts = [
        "Review a change that another agent made for the request below. The files here include it, and it "
        f"is based on commit {base}. No check has failed. Change nothing. Reject it if it does not do what "
        "was asked, or has a fault that matters, and give findings that its author can act on.\n",
        DATA_WARNING,
        f"# The request\n\n{fenced(request)}",
        f"# The change\n\n{fenced(patch)}",
    ]
    if flags:
        parts.append(
            "# Flags\n\nThese edits may have weakened the checks. Set `accepts_flags` only if the request "
            "calls for every one of them.\n\n" + fenced("\n".join(map(flag_text, flags)))
        )
    if not all(check.passed for check in old_tests):
        parts.append(f"With the tests and settings as they were before:\n\n{failures(old_tests)}")
    return "\n".join(parts)


def choice(request: str, patches: Sequence[str]) -> str:
    opening = (
        "Several agents have each made the change that is requested below, and all pass the checks. The "
        "files here include none of them. Change nothing. Choose the best, by its number.\n"
    )
    candidates = (f"# Candidate {number}\n\n{fenced(patch)}" for number, patch in enumerate(patches, 1))
    return "\n".join([opening, DATA_WARNING, f"# The request\n\n{fenced(request)}", *candidates])
