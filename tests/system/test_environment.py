import pytest

from retinue.system.environment import child_environment


def test_toolchain_settings_pass_and_all_else_stays_behind():
    ordinary = {"PATH": "/opt/node@20/bin:/bin", "HOME": "/home/a", "LC_ALL": "C", "VIRTUAL_ENV": "/v"}
    others = {"OPENAI_API_KEY": "k", "SSH_AUTH_SOCK": "/s", "DATABASE_URL": "u", "GIT_DIR": "/g", "X": "y"}
    assert child_environment(ordinary | others) == ordinary | child_environment({})


@pytest.mark.parametrize(
    ("value", "passes"),
    [
        ("http://proxy.test:3128", True),
        ("https://index.test/@scope/", True),
        ("http://me:password@proxy.test", False),
        ("https://token@index.test/simple", False),
        ("me:password@proxy.test:3128", False),
        ("https://a.test,https://me:password@b.test", False),
    ],
)
def test_an_address_passes_only_without_a_login(value, passes):
    assert ("HTTPS_PROXY" in child_environment({"HTTPS_PROXY": value})) is passes


def test_programs_are_told_not_to_page_or_prompt():
    environment = child_environment({"PAGER": "less", "TERM": "xterm"})
    assert [environment[name] for name in ("PAGER", "TERM", "GIT_TERMINAL_PROMPT")] == ["cat", "dumb", "0"]


def test_a_granted_name_passes_as_it_is():
    environ = {"TOKEN": "t", "TERM": "xterm", "HTTP_PROXY": "http://me:password@proxy.test"}
    assert child_environment(environ, [*environ, "UNSET"]) == child_environment({}) | environ
