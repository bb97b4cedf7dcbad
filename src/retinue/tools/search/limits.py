"""Limits on `search`."""

from retinue.core.limits import KIB, MIB

QUERY_CHARACTERS = 1000
"""The longest query that is accepted."""
QUERY_WORDS = 32
"""The most words of a query, and the most parts of words, that are looked up. Past it, the result says so."""
QUERY_SECONDS = 10.0
"""The time allowed for ranking and for reading the best files. Past it, the result says so."""
SHOWN_FILES = 10
"""The number of files that are shown by default."""
MOST_SHOWN_FILES = 50
"""The most files that the model can ask for."""
SHOWN_LINES = 3
"""The most lines that are shown of one file."""
SHOWN_LINE_CHARACTERS = 200
"""How much of a long line is shown."""
SOUGHT_TERMS = 5
"""How many of a query's rarest terms are used to choose the lines to show."""
FIRST_CHUNKS = 200
"""The number of chunks that are fetched at first. The rest are sorted only if these are not enough."""
RANKED_CHUNKS = 6000
"""The most matches scored at once. Past it, paths and definitions go first, then the text indexed last."""

INDEXED_FILE_BYTES = 4 * MIB
"""The largest file that is indexed. A larger one is named in a note."""
CHUNK_CHARACTERS = 16 * KIB
"""The largest piece of a file that is ranked as one. It ends with a line, if one ends soon enough."""
NAME_PARTS = 12
"""The most parts that a name is split into. One with more, such as a key or digest, is found only whole."""
REMEMBERED_WORDS = 200_000
"""The most words whose terms one call caches. A full cache is emptied."""
REMEMBERED_WORD_BYTES = 80
"""The longest word whose terms are cached."""
BATCH_BYTES = 4 * MIB
"""The size of the terms written in one transaction, which is the most that a kill can lose."""
INDEX_BYTES = 1024 * MIB
"""The size at which an index takes no more files, and results say so."""
REFRESH_SECONDS = 30.0
"""The time that one call spends indexing files. The next call continues from there."""
LOCK_SECONDS = 120.0
"""The wait for other searches of the same workspace to finish, after which the call fails."""
LOCK_POLL_SECONDS = 0.01
"""The time between two attempts to take the index's lock."""
SETTLE_SECONDS = 2.0
"""The coarsest timestamp resolution of a file system. A file changed more recently is compared by content."""
OUTDATED_CHUNKS = 2000
"""The number of outdated chunks past which the index is rebuilt, if they also outnumber the current ones."""
