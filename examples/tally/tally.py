#!/usr/bin/env python3
"""Count this workspace's runs by agent and state."""

import argparse
import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path


def api(method, **params):
    request = json.dumps({"version": 1, "method": method, "params": params})
    printed = subprocess.run(["retinue", "api"], input=request, stdout=subprocess.PIPE, text=True).stdout
    answer = json.loads(printed)
    if "error" in answer:
        sys.exit(answer["error"]["message"])
    return answer["result"]


def runs():
    page = api("runs.list")
    yield from page["runs"]
    while page["next"]:
        page = api("runs.list", before=page["next"])
        yield from page["runs"]


def main():
    parser = argparse.ArgumentParser("retinue tally", description=__doc__)
    parser.add_argument("--log", action="store_true", help="print the hook's log of ended runs instead")
    if parser.parse_args().log:
        log = Path(os.environ["RETINUE_EXTENSION_DATA"], "endings.log")
        print(log.read_text() if log.exists() else "", end="")
        return
    for (agent, state), count in sorted(Counter((run["agent"], run["state"]) for run in runs()).items()):
        print(f"{agent}: {count} {state}")


if __name__ == "__main__":
    main()
