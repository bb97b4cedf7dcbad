"""Bounds on letters to members, and on the hooks that report from their panes."""

from retinue.core.limits import MIB

# Of a longer request, a pointer is pasted.
LETTER_CHARACTERS = 4000
"""A request that is pasted. Of a longer one, a pointer is."""
LETTER_LINES = 60
"""Its lines, likewise."""
# In one notice
NOTICED_REPLIES = 10
"""Replies in one notice."""
QUOTED_CHARACTERS = 1000
"""The part of a reply that a notice quotes."""
REMINDER_BYTES = 3800
"""What a member is told at a session's start and after compaction."""
# In a row, since the programs cut a longer chain off
CONTINUATIONS = 4
"""Letters in a row that continue a turn. The next is pasted."""
# From Enter until the prompt hook must have reported
CONFIRM_SECONDS = 20.0
"""From a paste until the prompt hook must have reported it."""
# For a paste to appear in the input box, and to leave it
ECHO_SECONDS = 3.0
"""For a paste to appear in the input box, and to leave it."""
# For a member to appear in the pane that `--split` opened, which may first check out a worktree
SEATING_SECONDS = 120.0
"""How long `--split` waits for the member to appear in the new pane. Then it fails, and leaves the pane
open.
"""
# For a launched program's first hook
GREETING_SECONDS = 30.0
"""The wait for a launched program's first hook. Within it, nothing is pasted to Gemini CLI until 3 s after
a hook.
"""
RETRY_SECONDS = 0.4
"""The first pause before a held letter is tried again."""
SLOWEST_RETRY_SECONDS = 3.0
"""What that pause grows to."""
COURIER_SECONDS = 86400.0
"""How long a held letter is tried with no new occasion. It stays queued."""
# Reasons for holding one request back that become events. Later ones only replace its detail.
HOLD_EVENTS = 50
"""Reasons for holding a request back that become events. Later ones replace its detail."""
STALE_SECONDS = 600.0
"""Silence after which "working" is shown as stale."""
# For an agent whose pane has gone to end, and for a courier in a sandbox to give up
LAST_BREATH_SECONDS = 10.0
"""How long `team resume` waits for an agent whose pane has gone to end, and a hook for a courier in a
sandbox to give up.
"""

# A hook exits by then, and what it heard is still recorded for up to HOOK_LINGER_SECONDS.
HOOK_SECONDS = 1.5
"""How long a hook keeps its program waiting."""
HOOK_LINGER_SECONDS = 60
"""How long what it heard may take to be recorded, from the hook's start. Then it is dropped."""
HOOK_BYTES = 16 * MIB
"""A hook's payload. A larger one is ignored."""
