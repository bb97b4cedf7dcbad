"""Kinds of schema that are easy to get wrong. The values are model-labelled."""

import json
from pathlib import Path

import pytest

from tests.support.generated import REFUSED, check_python, generate, verdicts, write
from tests.support.node import check_types

LINES = Path(__file__).with_name("cases.jsonl").read_text().split("\n")
CASES = {case["name"].replace("-", "_"): case for case in map(json.loads, filter(None, LINES))}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    for name, case in CASES.items():
        artifacts = generate(case["document"])
        assert artifacts.manifest.issues == []
        write(artifacts, folder / name)
    return folder


@pytest.mark.parametrize("target", ["pydantic", "oldest pydantic", "valibot", "zod"])
def test_valid_values_come_back_unchanged_and_invalid_ones_are_refused(folder, target):
    trials = [
        (name, kind, value)
        for name, case in CASES.items()
        for kind in ("accept", "reject")
        for value in case[kind]
    ]
    found = verdicts(target, folder, [(name, "Subject", value) for name, _, value in trials])
    expected = [[value] if kind == "accept" else REFUSED for _, kind, value in trials]
    assert [
        (trial, one) for trial, one, right in zip(trials, found, expected, strict=True) if one != right
    ] == []


def test_the_python_passes_mypy_and_ruff(folder):
    check_python(folder, *CASES)


def test_the_typescript_passes_tsc(folder):
    check_types(folder)
