"""Questions that take a yes or a no."""

from retinue.core.errors import UsageError
from retinue.system.terminal import has_person, read_answer


def says_yes(question: str) -> bool:
    import asyncio

    return (asyncio.run(read_answer(f"{question} [y/n] ")) or "").lower() in ("y", "yes")


def agrees(question: str, flag: str) -> bool:
    """With no terminal, it names the flag that a script agrees by."""
    if not has_person():
        raise UsageError("needs_consent", "There is no terminal to ask at.", f"Add {flag} to go ahead.")
    return says_yes(question)
