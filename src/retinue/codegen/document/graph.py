"""Graph algorithms for references. None recurses, since a chain may be thousands long."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import TypeVar

_Node = TypeVar("_Node", bound=Hashable)


def strongly_connected_components(edges: Mapping[str, Collection[str]]) -> list[list[str]]:
    """Return the graph's components by Tarjan's algorithm, each after all those that it leads to."""
    groups: list[list[str]] = []
    number: dict[str, int] = {}
    low: dict[str, int] = {}
    stack: list[str] = []
    for root in edges:
        if root in number:
            continue
        if not edges[root]:
            number[root] = len(number)
            groups.append([root])
            continue
        number[root] = low[root] = len(number)
        path = [(root, iter(edges[root]), len(stack))]
        stack.append(root)
        while path:
            node, successors, start = path[-1]
            for target in successors:
                if target not in number:
                    number[target] = low[target] = len(number)
                    path.append((target, iter(edges[target]), len(stack)))
                    stack.append(target)
                    break
                if target in low:
                    low[node] = min(low[node], number[target])
            else:
                path.pop()
                if low[node] < number[node]:
                    low[path[-1][0]] = min(low[path[-1][0]], low[node])
                    continue
                groups.append(stack[start:])
                for member in groups[-1]:
                    del low[member]
                del stack[start:]
    return groups


def is_cycle(group: list[str], edges: Mapping[str, Collection[str]]) -> bool:
    return len(group) > 1 or group[0] in edges[group[0]]


def dependants(edges: Mapping[_Node, Iterable[_Node]], causes: Iterable[_Node]) -> dict[_Node, _Node]:
    """Map every node that leads to one of `causes` to the first such cause. A cause maps to itself."""
    found = {cause: cause for cause in causes}
    if not found:
        return found
    users = defaultdict(list)
    for node, targets in edges.items():
        for target in targets:
            users[target].append(node)
    for cause in list(found):
        pending = [cause]
        while pending:
            for user in users[pending.pop()]:
                if user not in found:
                    found[user] = cause
                    pending.append(user)
    return found
