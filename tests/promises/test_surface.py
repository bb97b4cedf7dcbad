"""A program that was written against a release keeps working."""

from tests.promises import surface


def test_nothing_public_goes_and_nothing_becomes_public_by_accident():
    promised, actual = set(surface.SNAPSHOT.read_text().splitlines()), set(surface.lines())
    assert sorted(promised - actual) == [], (
        "Programs rely on these. A signature may only gain optional arguments."
    )
    assert sorted(actual - promised) == [], "To promise these for good: python -m tests.promises.surface"


def test_an_error_code_has_one_exit_code_and_says_if_something_was_not_found():
    codes = surface.error_codes()
    assert {code: exits for code, exits in codes.items() if len(exits) > 1} == {}
    assert [code for code, exits in codes.items() if code.endswith("_not_found") != (exits == {3})] == []
