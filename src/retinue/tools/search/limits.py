"""Bounds on `search`."""

from retinue.core.limits import KIB, MIB

QUERY_CHARACTERS = 1000
# Words of a query, and the parts of them, that are looked up
QUERY_WORDS = 32
# For ranking and for reading the best files
QUERY_SECONDS = 10.0
# Files shown by default, and at most
SHOWN_FILES = 10
MOST_SHOWN_FILES = 50
SHOWN_LINES = 3
SHOWN_LINE_CHARACTERS = 200
# The rarest terms of a query, whose lines are compared to choose those shown
SOUGHT_TERMS = 5
# Chunks fetched at first. The rest are sorted only if these were not enough.
FIRST_CHUNKS = 200
# Matches that are scored at once. Past it, paths and definitions go first, and then the newest text.
RANKED_CHUNKS = 6000

INDEXED_FILE_BYTES = 4 * MIB
# The piece of a file that is ranked as one. It ends with a line, if one ends soon enough.
CHUNK_CHARACTERS = 16 * KIB
# A name of more parts than this is data, such as a key or a digest, and is found only whole
NAME_PARTS = 12
# Words whose terms are remembered during one call, and the longest of them
REMEMBERED_WORDS = 200_000
REMEMBERED_WORD_BYTES = 80
# Terms written in one transaction, which is the most that a kill loses
BATCH_BYTES = 4 * MIB
# An index of this size takes no more files
INDEX_BYTES = 1024 * MIB
# For reading files in one call. The next call goes on from there.
REFRESH_SECONDS = 30.0
# For other searches of the same workspace to finish, and between two looks
TURN_SECONDS = 120.0
TURN_POLL_SECONDS = 0.01
# The coarsest clock of a file system. A file that changed more lately is compared by content.
SETTLE_SECONDS = 2.0
# The index is rebuilt once its outdated chunks outnumber both this and the current ones
OUTDATED_CHUNKS = 2000
