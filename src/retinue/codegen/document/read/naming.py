"""Naming operations and their groups."""

from collections import defaultdict
from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from retinue.codegen.document.model.names import Name, Namespace
from retinue.codegen.document.model.settings import Names
from retinue.codegen.document.read.grouping import GroupNames, TagTree, path_group
from retinue.codegen.document.read.keywords import Raw
from retinue.codegen.document.read.renaming import Rename, Renames, WantedName, refuse_collisions


class Unnamed(Struct, frozen=True):
    """What an operation's names are made from."""

    at: str
    identifier: str
    method: str
    path: str
    tags: tuple[str, ...]
    webhook: bool = False


class Naming(Struct, frozen=True):
    """An operation's names. Each field is the one of `Operation`."""

    name: Name
    member: Name
    tag: Name
    parents: tuple[Name, ...]
    tags: tuple[str, ...]


def name_operations(found: Mapping[str, Unnamed], api: Raw, settings: Names) -> dict[str, Naming]:
    """Return the names of a document's operations, by key. Raise `DocumentError` for a bad setting."""
    tree = TagTree(api)
    chains = {
        key: tree.groups([tag, *tree.ancestors(tag)])
        for key, one in found.items()
        for tag in tree.groups(one.tags)[:1]
    }
    words = {
        key: settings.untagged or ("webhooks" if one.webhook else path_group(one.path))
        for key, one in found.items()
        if key not in chains
    }
    groups = GroupNames([tag for chain in chains.values() for tag in chain], words.values(), settings.groups)
    names = Namespace("Operation").settle({key: _candidates(one) for key, one in found.items()})
    namings = {}
    for key, one in found.items():
        tag, *parents = map(groups.of, chains.get(key) or [words[key]])
        tags = dict.fromkeys([*one.tags, *(parent for own in one.tags for parent in tree.ancestors(own))])
        namings[key] = Naming(names[key], names[key], tag, tuple(parents), tuple(tags))
    return _renamed(found, namings, groups, settings.operations) if settings.operations else namings


def _renamed(
    found: Mapping[str, Unnamed], namings: dict[str, Naming], groups: GroupNames, table: Mapping[str, str]
) -> dict[str, Naming]:
    renames = Renames("operation", table)
    parents = {one.tag: one.parents for one in namings.values() if one.parents}
    flat, by_group = [], defaultdict(list)
    for key, one in sorted(found.items()):
        route = f"{one.method.upper()} {one.path}"
        item = one.identifier or route
        if rename := renames.find(one.at, [route, item], item, one.path):
            moved = _apply(rename, namings[key], groups)
            namings[key] = replace(moved, parents=parents.get(moved.tag, ()))
        naming = namings[key]
        flat.append(WantedName(naming.name.pascal, item, rename))
        by_group[naming.tag].append(WantedName(naming.member.pascal, item, rename))
    renames.refuse_unused()
    for wanted in by_group.values():
        refuse_collisions(wanted)
    refuse_collisions(flat, "A name that starts with a dot, such as `.create`, may repeat in other groups.")
    return namings


def _apply(rename: Rename, naming: Naming, groups: GroupNames) -> Naming:
    """Apply a rename to `name`, `group.name`, `.name` or `group.`."""
    group, dot, member = rename.template.rpartition(".")
    if group:
        naming = replace(naming, tag=groups.called(rename.expand(group)))
        if not member:
            return naming
    text = rename.expand(member)
    return replace(naming, member=_name(text), name=_name(f"{naming.tag.pascal} {text}" if dot else text))


def _name(spelling: str) -> Name:
    return Namespace("Operation").take([spelling], spelling)


def _candidates(found: Unnamed) -> list[str]:
    by_route = f"{found.method} {found.path.replace('{', ' by ')}"
    if not (identifier := found.identifier):
        return [by_route]
    return [identifier, f"{identifier} {found.method}", f"{identifier} {by_route}"]
