import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retinue.config.agents import parse_agent
from retinue.config.source import Source
from retinue.config.user import UserConfig, save_allow_rule
from retinue.config.workspace import Workspace
from retinue.core.errors import UsageError

AGENT = "---\ndescription: Größe\ntools: [read]\nbudget:\n  cost: 2\n---\nLine one.\n\n---\nLine two.\n"
CONFIG = 'default_model = "fast"\n[models.fast]\nmodel = "ollama:größe"\n'


def load_agent(tmp_path, content):
    (tmp_path / "a.md").write_bytes(content if isinstance(content, bytes) else content.encode())
    return parse_agent("a", Source.read(tmp_path / "a.md"))


def load_config(tmp_path, content):
    (tmp_path / "config.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return UserConfig.load(tmp_path)


@pytest.mark.parametrize(("load", "text"), [(load_agent, AGENT), (load_config, CONFIG)])
def test_files_as_people_save_them(tmp_path, load, text):
    clean = load(tmp_path, text)
    for saved in ("\ufeff" + text, text.replace("\n", "\r\n"), "\n" + text, text.rstrip()):
        assert load(tmp_path, saved) == clean
    for encoding in ("utf-16", "utf-16-le", "latin-1"):
        with pytest.raises(UsageError, match="Save it as UTF-8"):
            load(tmp_path, text.encode(encoding))


def test_front_matter_is_optional_and_the_prompt_keeps_its_rules(tmp_path):
    assert load_agent(tmp_path, AGENT).prompt == "Line one.\n\n---\nLine two."
    assert load_agent(tmp_path, "Only a prompt.") == load_agent(
        tmp_path, "---\n# none\nmodel:\n---\nOnly a prompt."
    )


@pytest.mark.parametrize(
    ("front_matter", "message"),
    [
        ("description: x\nmodle: y", "3: `modle`: unknown key. Did you mean `model`?"),
        (
            "# exec: no\npolicy:\n  read: allow\n  exec: alow",
            "5: `policy.exec`: `alow` is not a choice here. Did you mean `allow`?",
        ),
        ("budget: {turns: 0}", "2: `budget.turns`: Expected `int` >= 1."),
        ("budget: {cost: .inf}", "2: `budget.cost`: Expected `float` <="),
        ("tools: read, grep", "2: `tools`: Expected `list`, got `str`."),
        ("model: a\ndescription: Fix: this", "3: mapping values are not allowed"),
        ("model: a\nmodel: b", "2: `model`: this key is given twice."),
        ("policy: {allow: [exec ls]}", "2: `policy.allow`: this file can only narrow the policy."),
        ("- a list", "1: Expected `table`, got `list`."),
        ("[]", "1: Expected `table`, got `list`."),
    ],
)
def test_a_broken_agent_is_named_by_file_line_and_key(tmp_path, front_matter, message):
    with pytest.raises(UsageError) as raised:
        load_agent(tmp_path, f"---\n{front_matter}\n---\nPrompt")
    assert str(raised.value).startswith(f"{tmp_path}/a.md:{message}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n[polcy]", "2: `polcy`: unknown key. Did you mean `policy`?"),
        ('[models.a]\nmodel = "x"\n[models.b]\nmodel = 3', "4: `models.b.model`: Expected `str`, got `int`."),
        ("[models.a]\nattempts = 1", "1: `models.a`: Object missing required field `model`."),
        ("[budget]\ncost = $2", "2: `cost`: Invalid value."),
        ('[policy]\nallow = ["pytest"]', "2: `policy.allow`: `pytest` is not a rule"),
        ('[policy]\ndeny = ["read ../x"]', "2: `policy.deny`: `read ../x` is not a rule"),
        ('[workspaces."code/app"]', "1: `workspaces.code/app`: a workspace is named by its absolute path."),
    ],
)
def test_a_broken_config_is_named_by_file_line_and_key(tmp_path, text, message):
    with pytest.raises(UsageError) as raised:
        load_config(tmp_path, text)
    assert str(raised.value).startswith(f"{tmp_path}/config.toml:{message}")


@given(
    st.lists(
        st.sampled_from(
            [
                "policy",
                "budget",
                "tools",
                ": ",
                "\n",
                "  ",
                "[",
                "]",
                "{",
                "}",
                "1",
                "&a ",
                "*a",
                "? ",
                "~",
                "- ",
            ]
        )
    )
)
def test_any_front_matter_parses_or_is_a_clear_error(tmp_path_factory, pieces):
    source = Source(tmp_path_factory.getbasetemp() / "a.md", f"---\n{''.join(pieces)}\n---\nPrompt")
    try:
        assert parse_agent("a", source).prompt == "Prompt"
    except UsageError as error:
        assert error.message.startswith(f"{source.path}:")


@pytest.mark.parametrize(
    "existing", ["", "workspaces = {}", '[workspaces."ROOT"]\nallow = [\n  "exec ls",  # mine\n]\n[budget]\n']
)
def test_saving_a_rule_adds_it_once_through_a_linked_config(tmp_path, existing):
    workspace = Workspace(tmp_path.resolve())
    dotfile = tmp_path / "dotfile.toml"
    dotfile.write_text(existing.replace("ROOT", str(workspace.root)))
    (tmp_path / "config.toml").symlink_to(dotfile)
    for _ in range(2):
        save_allow_rule(tmp_path, workspace, "exec echo '\"x\"'")
    rules = tomllib.loads(dotfile.read_text())["workspaces"][str(workspace.root)]["allow"]
    assert rules == ["exec ls"] * ("ls" in existing) + ["exec echo '\"x\"'"]
    assert ("# mine" in dotfile.read_text()) == ("# mine" in existing)


@pytest.mark.parametrize(
    "existing",
    [
        'workspaces."/x".allow = []\ndefault_model = "a:b"\n',
        '[workspaces]\n"ROOT".deny = []\n"ROOT".env = []\n',
    ],
)
def test_saving_a_rule_never_damages_a_config_with_dotted_keys(tmp_path, existing):
    workspace = Workspace(tmp_path.resolve())
    config = load_config(tmp_path, existing.replace("ROOT", str(workspace.root)))
    with pytest.raises(UsageError, match="by hand"):
        save_allow_rule(tmp_path, workspace, "exec ls")
    assert UserConfig.load(tmp_path) == config
