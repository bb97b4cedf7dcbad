"""Walks over references, without recursion: a chain may be thousands long."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import TypeVar

_Node = TypeVar("_Node", bound=Hashable)


def cycles_in_order(edges: Mapping[str, Collection[str]]) -> list[list[str]]:
    """Tarjan's strongly connected components, each after all that it leads to."""
    groups: list[list[str]] = []
    number: dict[str, int] = {}
    low: dict[str, int] = {}
    open_nodes: list[str] = []
    for root in edges:
        if root in number:
            continue
        if not edges[root]:
            number[root] = len(number)
            groups.append([root])
            continue
        number[root] = low[root] = len(number)
        path = [(root, iter(edges[root]), len(open_nodes))]
        open_nodes.append(root)
        while path:
            node, onward, start = path[-1]
            for target in onward:
                if target not in number:
                    number[target] = low[target] = len(number)
                    path.append((target, iter(edges[target]), len(open_nodes)))
                    open_nodes.append(target)
                    break
                if target in low:
                    low[node] = min(low[node], number[target])
            else:
                path.pop()
                if low[node] < number[node]:
                    low[path[-1][0]] = min(low[path[-1][0]], low[node])
                    continue
                groups.append(open_nodes[start:])
                for member in groups[-1]:
                    del low[member]
                del open_nodes[start:]
    return groups


def is_cycle(group: list[str], edges: Mapping[str, Collection[str]]) -> bool:
    return len(group) > 1 or group[0] in edges[group[0]]


def dependants(edges: Mapping[_Node, Iterable[_Node]], causes: Iterable[_Node]) -> dict[_Node, _Node]:
    """Every node that leads to a cause, with the first such cause. A cause has itself."""
    found = {cause: cause for cause in causes}
    users = defaultdict(list)
    for node, targets in edges.items() if found else ():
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
