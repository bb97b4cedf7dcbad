import os

import pytest

from retinue.services.fixing.scripts import check_programs
from retinue.services.fixing.suspects import is_configuration, is_test, suppressions

SUPPRESSING = [
    "x = y  # type: ignore[attr-defined]",
    "x = y  #NOQA: E501",
    "# mypy: ignore-errors",
    "cast(Any, product).price",
    "@pytest.mark.xfail(reason='later')",
    "pytestmark = pytest.mark.skipif(True)",
    "pytest.skip('later')",
    "@unittest.skip('later')",
    "// @ts-ignore",
    "/* @ts-expect-error */",
    "// eslint-disable-next-line no-undef",
    "(product as any).price",
    "it.skip('works', () => {});",
    "describe.only('one', () => {});",
    '@file:Suppress("DEPRECATION")',
    "@Disabled",
    "#[allow(dead_code)]",
]
PLAIN = ["skip = 2", "sys.exit(1)", "def ignore(kind): ...", "it has anything", "kind: type = int"]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_suppressions_are_found_with_their_lines(tmp_path, end):
    file = tmp_path / "code"
    file.write_bytes(b"\xe9" + end.join(["", *SUPPRESSING, *PLAIN]).encode())
    assert [(found.line, found.text) for found in suppressions(file)] == list(enumerate(SUPPRESSING, 2))


@pytest.mark.parametrize(
    ("command", "programs"),
    [
        ("sh -c 'cd web && sh check.sh'", ["web/check.sh"]),
        ("make test", ["scripts/build", "scripts/check.sh", "tools/inner.py"]),
        ("npm test", ["ci.js"]),
        ("python -m unittest acceptance.py", ["acceptance.py"]),
        ("env CI=1 uv run python -m tools.inner", ["tools/inner.py"]),
        ("mypy app.py", []),
    ],
)
def test_what_a_check_runs_is_followed_through_scripts_and_what_it_only_reads_is_not(command, programs):
    files = {
        "Makefile": ".PHONY: test\nrun:\n\tpython app.py\n\n"
        "test: build\n\t@sh scripts/check.sh\nbuild:\n\tscripts/build",
        "scripts/check.sh": "# python app.py\npython3.12 tools/inner.py",
        "package.json": '{"scripts": {"start": "node app.js", "test": "npm run ci", "ci": "node ci.js"}}',
    }
    files |= dict.fromkeys(
        ["web/check.sh", "scripts/build", "tools/inner.py", "ci.js", "acceptance.py", "app.py", "app.js"], ""
    )
    found = check_programs([command], lambda path: files.get(os.path.normpath(path), ""))
    assert sorted(found & files.keys()) == programs


def test_tests_and_settings_are_known_by_their_names():
    tests = ["test_a.py", "a/b_test.go", "a.spec.tsx", "src/test/A.kt", "ShopTest.kt", "a/__tests__/b.js"]
    settings = ["pyproject.toml", "a/conftest.py", "tsconfig.app.json", ".eslintrc.cjs", "vitest.config.ts"]
    paths = [*tests, *settings, "latest.py", "contest/a.py", "src/config.ts", "Request.kt"]
    assert list(filter(is_test, paths)) == tests
    assert list(filter(is_configuration, paths)) == settings
