"""Bounds on messages to members, and on the hooks that report from their panes."""

from retinue.core.limits import MIB

PASTED_CHARACTERS = 4000
"""A request that is longer than this is not pasted. The member is told where to read it."""
PASTED_LINES = 60
"""A request of more lines than this is not pasted. The member is told where to read it."""
NOTICED_REPLIES = 10
"""One notice reports at most this many replies. The others wait for the next."""
QUOTED_CHARACTERS = 1000
"""A notice quotes this much of a reply, and says where to read the rest."""
REMINDER_BYTES = 3800
"""The reminder that a member gets at a session's start and after compaction is cut to this size."""
CONTINUATIONS = 4
"""This many messages in a row may continue a turn. The next is pasted, as programs cut off longer chains."""
CONFIRM_SECONDS = 20.0
"""A paste that the prompt hook has not reported within this time counts as uncertain."""
ECHO_SECONDS = 3.0
"""A paste gets this long to appear in the input box, and to leave it after Enter. Then it is uncertain."""
SPLIT_SECONDS = 120.0
"""`--split` waits this long for the member to appear in the new pane, which may first check out a worktree.

Then it fails, and leaves the pane open.
"""
FIRST_HOOK_SECONDS = 30.0
"""Messages wait this long for a launched program's first hook.

Within this time, nothing is pasted to Gemini CLI until 3 s after a hook.
"""
RETRY_SECONDS = 0.4
"""The first pause before a held message is tried again."""
SLOWEST_RETRY_SECONDS = 3.0
"""The longest pause before a held message is tried again."""
DELIVERY_SECONDS = 86400.0
"""A delivery worker retries a held message this long. It then stays queued until delivery starts again."""
HOLD_EVENTS = 50
"""This many reasons for holding a request back become events. Later ones only replace its detail."""
STALE_SECONDS = 600.0
"""A working member that has been silent this long is shown as stale."""
EXIT_WAIT_SECONDS = 10.0
"""`team resume` waits this long for an agent whose pane has gone to exit.

A hook waits as long for a delivery worker in a sandbox to give up.
"""

HOOK_SECONDS = 1.5
"""A hook keeps its program waiting at most this long. Its event is still recorded afterwards."""
HOOK_LINGER_SECONDS = 60
"""A hook's event that is not recorded within this time of the hook's start is dropped."""
HOOK_BYTES = 16 * MIB
"""A hook's payload that is larger than this is ignored."""
