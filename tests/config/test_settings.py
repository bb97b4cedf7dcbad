import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retinue.config.agents import agent_files, parse_agent
from retinue.config.ledger import ledger_address
from retinue.config.repository import RepositoryConfig, read_guidance
from retinue.config.source import Source
from retinue.config.user import UserConfig, save_default_model, save_grants
from retinue.config.workspace import Workspace
from retinue.core.errors import UsageError
from retinue.services.admission.skills.sources import workspace_skills
from retinue.services.context.app import AppContext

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
        ("model: 4.1", "2: `model`: Expected `str`, got `float`. Put it in quotes."),
        (
            "policy: {deny: [read “keys/”]}",
            "2: `policy.deny`: `read “keys/”` would not deny what it seems to.",
        ),
        ("policy:\n\xa0\xa0exec: deny", "3: `\xa0\xa0exec`: unknown key. It holds a no-break space"),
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
        ("default_model = “a:b”", "1: `default_model`: Invalid value. It holds a left double quotation mark"),
        ('[budget]\ncost = "2"', "2: `budget.cost`: Expected `float`, got `str`. Write it with no quotes"),
        ('[budget]\ndefault_model = "a:b"', "2: `budget.default_model`: unknown key. It belongs at the top"),
        ('policy.deny = ["exec git\xa0push"]', "1: `policy.deny`: `exec git\xa0push` would not deny"),
        ("[models.a]\nattempts = 1", "1: `models.a`: Object missing required field `model`."),
        ("[budget]\ncost = $2", "2: `cost`: Invalid value."),
        ('[policy]\nallow = ["pytest"]', "2: `policy.allow`: `pytest` is not a rule"),
        ('[policy]\ndeny = ["read ../x"]', "2: `policy.deny`: `read ../x` is not a rule"),
        ('[workspaces."code/app"]', "1: `workspaces.code/app`: a workspace is named by its absolute path or"),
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
        save_grants(tmp_path, workspace, "allow", ["exec echo '\"x\"'"])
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
        save_grants(tmp_path, workspace, "allow", ["exec ls"])
    assert UserConfig.load(tmp_path) == config


@pytest.mark.parametrize("opening", ["", "—\n", "+++\n", "----\n", "# Fixer\n\n---\n", "```md\n---\n"])
def test_settings_are_never_taken_for_the_prompt(tmp_path, opening):
    with pytest.raises(UsageError, match="`policy` is outside the front matter"):
        load_agent(tmp_path, f"{opening}policy: {{exec: deny}}\n---\nPrompt")


@pytest.mark.parametrize("name", ["config.yaml", "config.toml.txt", "config.json", "Config.TOML.toml"])
def test_a_misnamed_config_is_refused(tmp_path, name):
    (tmp_path / name).touch()
    with pytest.raises(UsageError, match=f"{name} is not read: only config.toml is"):
        UserConfig.load(tmp_path)
    assert load_config(tmp_path, "") == UserConfig()


@pytest.mark.parametrize("name", ["retinue.toml.txt", ".retinue.toml", "retinue.yml"])
def test_misnamed_settings_of_a_repository_are_refused(tmp_path, name):
    (tmp_path / name).touch()
    with pytest.raises(UsageError, match=f"{name} is not read: only retinue.toml is"):
        RepositoryConfig.load(Workspace(tmp_path))


@pytest.mark.parametrize("name", ["agents.md", "AGENTS.MD", "AGENTS.markdown", "AGENTS.md.txt"])
def test_guidance_is_found_by_a_near_name(tmp_path, name):
    (tmp_path / name).write_text("Be brief.")
    assert read_guidance(Workspace(tmp_path.resolve())) == "Be brief."


@pytest.mark.parametrize("name", ["coder.markdown", "coder.md.txt", "coder.yaml"])
def test_a_misnamed_agent_does_not_give_way_to_the_built_in_one(tmp_path, name):
    def first():
        return next(file for file in agent_files(Workspace(tmp_path), tmp_path) if file.name == "coder")

    (tmp_path / "agents").mkdir()
    (tmp_path / "agents" / name).touch()
    with pytest.raises(UsageError, match=f"{name} is not read.* Name it coder.md"):
        parse_agent("coder", Source.read(first().path))
    (tmp_path / "agents/coder.MD").write_text("Mine")
    assert parse_agent("coder", Source.read(first().path)).prompt == "Mine"


def test_a_misnamed_skill_is_reported(project):
    project.write(".retinue/skills/notes/SKILL.md.txt", "---\ndescription: Notes\n---\n")
    with AppContext(project.root, project.environ) as app:
        _, (fault,) = workspace_skills(app, app.workspace)
    assert fault.message.endswith("notes/SKILL.md.txt is not read: only SKILL.md is.")


@pytest.mark.parametrize("start", ["[budget]\nledger", "Ledger"])
def test_a_misplaced_ledger_is_not_taken_for_none(tmp_path, start):
    (tmp_path / "config.toml").write_text(f'{start} = "postgresql://me@db/retinue"\n')
    with pytest.raises(UsageError, match="edger`: unknown key"):
        ledger_address(tmp_path)


def test_a_check_with_typographic_quotes_is_refused_unless_they_are_quoted_text(tmp_path):
    (tmp_path / "retinue.toml").write_text(
        '[checks]\na = "grep \'“x”\' f"\nb = "pytest -k “x or y”"', "utf-8"
    )
    with pytest.raises(UsageError, match=r":3: `checks\.b`.*left double quotation mark"):
        RepositoryConfig.load(Workspace(tmp_path.resolve()))


@pytest.mark.parametrize(("mark", "end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_saving_keeps_every_byte_of_the_config(tmp_path, mark, end):
    text = (
        '# 設定\ndefault_model = "a:old"\t# Größe\nledger = "postgresql://me@db/retinue"\n\n'
        f'[workspaces."{tmp_path.resolve()}"]\nallow = ["exec ls"]\n\n'
        "# Наш\n[cluster]\n\ttemporal = 't:7233'\n"
    )
    load_config(tmp_path, mark + text.replace("\n", end))
    save_default_model(tmp_path, "a:new")
    save_grants(tmp_path, Workspace(tmp_path.resolve()), "allow", ["exec pwd"])
    expected = text.replace("a:old", "a:new").replace('"exec ls"', '"exec ls", "exec pwd"')
    assert (tmp_path / "config.toml").read_bytes() == (mark + expected.replace("\n", end)).encode()


def test_a_read_only_config_is_left_as_it_is(tmp_path):
    config = load_config(tmp_path, CONFIG)
    (tmp_path / "config.toml").chmod(0o444)
    with pytest.raises(UsageError, match="It is read-only"):
        save_default_model(tmp_path, "a:new")
    assert UserConfig.load(tmp_path) == config


def test_misnamed_settings_do_not_give_way_to_those_above(project):
    project.write("retinue.toml", "")
    inner = project.write("web/retinue.toml.txt", "").parent
    assert Workspace.find(inner).root == inner
