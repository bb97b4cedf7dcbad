"""Bounds on `search`."""

from retinue.core.limits import KIB, MIB

QUERY_CHARACTERS = 1000
"""A query."""
# Words of a query, and the parts of them, that are looked up
QUERY_WORDS = 32
"""Its words, and their parts, that are looked up."""
# For ranking and for reading the best files
QUERY_SECONDS = 10.0
"""Ranking, and reading the best files."""
# Files shown by default, and at most
SHOWN_FILES = 10
"""Files shown by default."""
MOST_SHOWN_FILES = 50
"""The most that the model can ask for."""
SHOWN_LINES = 3
"""Lines shown of one file."""
SHOWN_LINE_CHARACTERS = 200
"""One line shown."""
# The rarest terms of a query, whose lines are compared to choose those shown
SOUGHT_TERMS = 5
"""The rarest terms of a query, whose lines are compared to choose those."""
# Chunks fetched at first. The rest are sorted only if these were not enough.
FIRST_CHUNKS = 200
"""Pieces of files fetched at first. The rest follow if these are not enough."""
# Matches that are scored at once. Past it, paths and definitions go first, and then the newest text.
RANKED_CHUNKS = 6000
"""Matches scored at once. Past it, paths and definitions go first, then the text indexed last."""

INDEXED_FILE_BYTES = 4 * MIB
"""A file. A larger one is named in a note."""
# The piece of a file that is ranked as one. It ends with a line, if one ends soon enough.
CHUNK_CHARACTERS = 16 * KIB
"""The piece of a file that is ranked as one."""
# A name of more parts than this is data, such as a key or a digest, and is found only whole
NAME_PARTS = 12
"""Parts of a name. One with more, such as a key, is found only whole."""
# Words whose terms are remembered during one call, and the longest of them
REMEMBERED_WORDS = 200_000
"""Words whose terms one call remembers."""
REMEMBERED_WORD_BYTES = 80
"""The longest of them."""
# Terms written in one transaction, which is the most that a kill loses
BATCH_BYTES = 4 * MIB
"""Terms written in one transaction."""
# An index of this size takes no more files
INDEX_BYTES = 1024 * MIB
"""An index. At this size it reads no more files, and results say so."""
# For reading files in one call. The next call goes on from there.
REFRESH_SECONDS = 30.0
"""Reading files in one call. The next call goes on."""
# For other searches of the same workspace to finish, and between two looks
TURN_SECONDS = 120.0
"""The wait for other searches of the workspace."""
TURN_POLL_SECONDS = 0.01
"""Between two looks during that wait."""
# The coarsest clock of a file system. A file that changed more lately is compared by content.
SETTLE_SECONDS = 2.0
"""A file that changed more lately is compared by content."""
# The index is rebuilt once its outdated chunks outnumber both this and the current ones
OUTDATED_CHUNKS = 2000
"""Outdated pieces. More, if they also outnumber the current ones, cause a rebuild."""
