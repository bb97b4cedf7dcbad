#!/usr/bin/env python3
"""Add a line to the log for each run that ends. A hook starts in its extension's data folder."""

import json
import sys

with open("endings.log", "a") as log:
    for event in map(json.loads, sys.stdin.buffer):
        if event["state"] in ("completed", "failed", "cancelled"):
            print(event["at"], event["run"], event["state"], file=log)
