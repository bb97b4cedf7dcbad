"""Bounds on letters to members, and on the hooks that report from their panes."""

from retinue.core.limits import MIB

# Of a longer request, a pointer is pasted.
LETTER_CHARACTERS = 4000
LETTER_LINES = 60
# In one notice
NOTICED_REPLIES = 10
QUOTED_CHARACTERS = 1000
REMINDER_BYTES = 3800
# In a row, since the programs cut a longer chain off
CONTINUATIONS = 4
# From Enter until the prompt hook must have reported
CONFIRM_SECONDS = 20.0
# For a paste to appear in the input box, and to leave it
ECHO_SECONDS = 3.0
# For a member to appear in the pane that `--split` opened, which may first check out a worktree
SEATING_SECONDS = 120.0
# For a launched program's first hook
GREETING_SECONDS = 30.0
RETRY_SECONDS = 0.4
SLOWEST_RETRY_SECONDS = 3.0
COURIER_SECONDS = 86400.0
# Reasons for holding one request back that become events. Later ones only replace its detail.
HOLD_EVENTS = 50
STALE_SECONDS = 600.0
# For an agent whose pane has gone to end, and for a courier in a sandbox to give up
LAST_BREATH_SECONDS = 10.0

# A hook exits by then, and what it heard is still recorded for up to HOOK_LINGER_SECONDS.
HOOK_SECONDS = 1.5
HOOK_LINGER_SECONDS = 60
HOOK_BYTES = 16 * MIB
