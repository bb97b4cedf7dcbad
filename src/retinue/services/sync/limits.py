"""Bounds on a sync."""

REPORTED_CHANGES = 500
"""The changes of one API in the report. Used breaking changes come first, and the rest are counted."""
REPORTED_USES = 500
"""The uses in one API's report, once per change, and separately its unproven places. The rest are counted."""
REPORTED_PLACE_CHANGES = 5
"""The changes that are named for one unproven place. The rest are counted."""
REPORTED_FILES = 500
"""The generated files in one API's report, and separately its definitions. The rest are counted."""
REPORTED_OPERATIONS = 5
"""The operations that are named for one change. The rest are counted."""
REPORTED_BROKEN = 500
"""The user's GraphQL operations that one API's report names as broken. The rest are counted."""
REPORTED_CAUSES = 10
"""The places that a report gives for one broken operation. The rest are counted."""
REPORTED_ERRORS = 20
"""The schema errors in one API's report, and separately its notes. The rest are counted."""
REPORTED_CHARACTERS = 300
"""The length of a name, a note or a quoted line in the report. A longer one is cut."""
ERROR_CHARACTERS = 2000
"""The length of one error in the report. A longer one is cut."""
SHOWN_MINOR_ITEMS = 10
"""The lines on generated files in the text report, and separately on definitions. The rest are counted."""
MARKDOWN_CHARACTERS = 60_000
"""The length of the Markdown report. Its lists are shortened to fit, since GitHub takes 65,536 characters."""
FLOW_SECONDS = 120.0
"""How long one API's values are followed through the hand-written code. Then the report notes the stop."""

FIX_ROUNDS = 5
"""How many times a sync asks its agent. If the checks still fail, so does the sync."""
WATCHED_FILES = 200_000
"""The files in a workspace in which an agent fixes code. With more, the sync waits as `interrupted`."""
REPORTED_EDITS = 500
"""The edited files in the report, and separately its flags. The rest are counted, and still committed."""

COMMIT_ATTEMPTS = 3
"""How many times a sync tries to commit on a branch that keeps moving. Then it fails."""
SUMMARISED_ITEMS = 30
"""The lines of each list in the commit message. The rest are counted."""
