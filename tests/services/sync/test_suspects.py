import pytest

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


def test_tests_and_settings_are_known_by_their_names():
    tests = ["test_a.py", "a/b_test.go", "a.spec.tsx", "src/test/A.kt", "ShopTest.kt", "a/__tests__/b.js"]
    settings = ["pyproject.toml", "a/conftest.py", "tsconfig.app.json", ".eslintrc.cjs", "vitest.config.ts"]
    paths = [*tests, *settings, "latest.py", "contest/a.py", "src/config.ts", "Request.kt"]
    assert list(filter(is_test, paths)) == tests
    assert list(filter(is_configuration, paths)) == settings
