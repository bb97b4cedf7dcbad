"""Bounds on measuring."""

# One measured program, or one installation
PROGRAM_SECONDS = 1800
# A contender that has taken this long on a figure is not repeated again
REPEAT_SECONDS = 60
# A scripted server's report, once its client has gone
SERVER_SECONDS = 30
# An MCP server, from its start until it has listed its tools and left
LISTING_SECONDS = 300
# A plan of tasks, after which the rest count as lost
PLAN_SECONDS = 600
# How much of a failed program's output is shown
FAILURE_CHARACTERS = 2000
