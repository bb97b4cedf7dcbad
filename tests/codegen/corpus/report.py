"""What the results of many documents come to."""

import re
from collections import defaultdict

LEAST_LOADED = 0.995
MOST_PRUNED = 0.005
SHOWN_CAUSES = 25
SHOWN_EXAMPLES = 3


def judge(results):
    """Each target as a sentence, with whether it is met."""
    crashed = sum(any(fault.step == "generate" for fault in result.faults) for result in results)
    loaded = sum(not result.faults for result in results)
    pruned, items = sum(result.pruned for result in results), sum(result.items for result in results)
    loaded_share, pruned_share = loaded / len(results), pruned / max(items, 1)
    return {
        f"{crashed:,} documents crashed, hung or were refused (target: none)": not crashed,
        f"{loaded:,} of {len(results):,} documents load, {loaded_share:.2%} (at least {LEAST_LOADED:.1%})": (
            loaded_share >= LEAST_LOADED
        ),
        f"{pruned:,} of {items:,} items were pruned, {pruned_share:.2%} (under {MOST_PRUNED:.1%})": (
            pruned_share < MOST_PRUNED
        ),
    }


def causes(faults):
    """Lines that group pairs of document and fault, the commonest cause first."""
    groups = defaultdict(list)
    for document, fault in faults:
        groups[fault.step, _without_particulars(fault.message)].append((document, fault))
    for (step, _), group in sorted(groups.items(), key=lambda entry: -len(entry[1]))[:SHOWN_CAUSES]:
        examples = dict(group)
        message = " ".join(group[0][1].message.split())[:300]
        yield f"{len(group):,} in {len(examples):,} documents, {step}: {message}"
        for document, fault in list(examples.items())[:SHOWN_EXAMPLES]:
            yield f"    {document} {fault.place}".rstrip()
    if len(groups) > SHOWN_CAUSES:
        yield f"and {len(groups) - SHOWN_CAUSES:,} more causes"


def _without_particulars(message):
    kind, colon, rest = message.partition("\n")[0].rpartition("Error: ")
    return (
        kind
        + colon
        + re.sub(r"""`.*?`|'.*?'|".*?"|\S*[/\d_]\S*|\w+[A-Z]\S*|(?<= )[A-Z]\S*""", "_", rest)[:100]
    )
