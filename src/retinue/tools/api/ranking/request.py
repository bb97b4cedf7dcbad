"""What a query asks for."""

import re
from collections import defaultdict
from functools import cache
from typing import NamedTuple, TypeAlias

from retinue.tools.api.ranking import thesaurus
from retinue.tools.api.ranking.terms import FILLERS, Phrase, terms_of
from retinue.tools.api.ranking.thesaurus import Action

Wordings: TypeAlias = dict[Phrase, float]
"""The phrases with which a document may express one concept, each with a confidence from 0 to 1."""

QUERY_TERMS = 40
"""The most words of a query that are used. The rest are ignored."""

_NEAR = 0.7
# A query with `get` may mean `list`, but its author knows the usual API verbs.
_OTHER_VERB = 0.35
_LENGTHS = (3, 2, 1)
_PARTICIPLE = re.compile(r"(?i)[a-z]{3,}ed\b")
_FILE_NAME = re.compile(
    r"(?i)(?<!\S)[\w./-]*\w\.(?:json|ya?ml|toml|md|txt|csv|pdf|png|jpe?g|docx|xlsx|py|[jt]sx?)\b"
)


class SearchQuery(NamedTuple):
    concepts: list[Wordings]
    verb: str
    """The query's first words, or nothing if they are not used as a verb."""
    actions: frozenset[Action]
    """The actions that the verb asks for, or none if the thesaurus lacks it."""
    implied: Wordings
    """The usual verbs for those actions."""

    def term_weights(self) -> dict[str, float]:
        """Return each term that the query stands for, with its highest confidence."""
        wordings = [item for concept in (*self.concepts, self.implied) for item in concept.items()]
        return {
            term: confidence
            for phrase, confidence in sorted(wordings, key=lambda item: item[1])
            for term in phrase
        }


def parse_query(query: str) -> SearchQuery:
    terms = tuple(terms_of(_FILE_NAME.sub("file", query))[:QUERY_TERMS])
    while opening := next((one for one in _phrases(thesaurus.PREAMBLES) if terms[: len(one)] == one), None):
        terms = terms[len(opening) :]
    concepts: dict[Phrase, Wordings] = {}
    for phrase in (terms[start : start + length] for start in range(len(terms)) for length in _LENGTHS):
        literal = {phrase: 1.0} if len(phrase) == 1 and phrase[0] not in FILLERS else {}
        if concept := _wordings().get(phrase, {}) | literal:
            concepts[phrase] = concept
    verb = next((terms[:length] for length in _LENGTHS if terms[:length] in _actions()), terms[:1])
    is_noun = verb in _phrases(thesaurus.ALSO_NOUNS) and FILLERS.isdisjoint(terms[1:2])
    if is_noun or _PARTICIPLE.match(query):
        verb = ()
    actions = _actions().get(verb, [])
    usual = [one for action in actions for one in _phrases(thesaurus.WRITTEN_AS[action])]
    implied = {one: _OTHER_VERB if verb in usual else _NEAR for one in usual if one not in concepts}
    return SearchQuery(list(concepts.values()), " ".join(verb), frozenset(actions), implied)


@cache
def _actions() -> dict[Phrase, list[Action]]:
    actions = defaultdict(list)
    for action, verbs in thesaurus.VERBS.items():
        for verb in _phrases(verbs):
            actions[verb].append(action)
    return dict(actions)


@cache
def _wordings() -> dict[Phrase, Wordings]:
    alike = {one: group for group in map(_phrases, thesaurus.ALIKE.strip().splitlines()) for one in group}
    wordings = {said: dict.fromkeys(group, 1.0) for said, group in alike.items()}
    for line in thesaurus.NEAR.strip().splitlines():
        left, right = map(_phrases, line.split(":"))
        written = dict.fromkeys([same for one in right for same in alike.get(one, [one])], _NEAR)
        for said in left:
            wordings[said] = written | wordings.get(said, {})
    return wordings


@cache
def _phrases(entries: str) -> list[Phrase]:
    return [tuple(terms_of(entry)) for entry in entries.split(",") if entry]
