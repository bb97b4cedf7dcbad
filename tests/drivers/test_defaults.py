"""Each program on its default model and settings, and on the oldest version that Retinue accepts."""

import json
import re

import pytest

from retinue.drivers.registry import BUILT_IN
from tests.drivers.test_governance import QUICK, errors
from tests.support.agents import PROVIDERS, approve, install, script, shell, turns, use_defaults, use_oldest
from tests.support.model_server import call, say, turn
from tests.support.waiting import wait_until

ALLOWED = [f"--allow={each}" for each in ("write", "exec", "network", "external")]
PATCH = "*** Begin Patch\n*** Add File: new\n+x\n*** End Patch"
URL = "https://docs.example/"
# Every tool that a program offers: what a call needs, and the arguments of one. Calls are made in this order.
TOOLS = {
    "claude": {
        "ToolSearch": ("", {"query": "select:NotebookEdit,WebFetch,WebSearch,TaskCreate,TaskStop"}),
        "Agent": ("", {"description": "Look", "prompt": "Look."}),
        "Skill": ("", {"skill": "tidy"}),
        "ReportFindings": ("", {"findings": []}),
        "TaskCreate": ("", {"subject": "One", "description": "One"}),
        "TaskGet": ("", {"taskId": "1"}),
        "TaskList": ("", {}),
        "TaskUpdate": ("", {"taskId": "1", "status": "completed"}),
        "TaskStop": (None, {"task_id": "none"}),
        "Read": ("read", {"file_path": "ROOT/book.ipynb"}),
        "Glob": ("read", {"pattern": "*"}),
        "Grep": ("read", {"pattern": "x"}),
        "NotebookEdit": ("write", {"notebook_path": "ROOT/book.ipynb", "cell_id": "a", "new_source": "y"}),
        "Write": ("write", {"file_path": "ROOT/new", "content": "x"}),
        "Edit": ("write", {"file_path": "ROOT/new", "old_string": "x", "new_string": "y"}),
        "Bash": ("exec", {"command": "true"}),
        "WebFetch": ("network", {"url": URL, "prompt": "What?"}),
        "WebSearch": ("network", {"query": "what"}),
    },
    "codex": {
        "functions.exec": (None, "text(`deferred: ${ALL_TOOLS.map((tool) => tool.name).join(' ')}`)"),
        "wait": (None, {"cell_id": "1"}),
        "write_stdin": (None, {"session_id": 1}),
        "request_user_input_async": (None, {"questions": [{"title": "Which?"}]}),
        "message_user.request_user_input": (None, {"questions": []}),
        "send_message_to_user_async": ("", {"message": "Half-way."}),
        "clock.sleep": ("", {"duration_ms": 1}),
        "clock.curr_time": ("", {}),
        "list_mcp_resources": ("", {}),
        "list_mcp_resource_templates": ("", {}),
        "view_image": ("read", {"path": "book.ipynb"}),
        "apply_patch": ("write", json.dumps(PATCH)),
        "exec_command": ("exec", {"cmd": "true"}),
        "web.run": ("network", {"search_query": [{"q": "what"}]}),
        "read_mcp_resource": ("external", {"server": "retinue", "uri": "a:b"}),
    },
    "gemini": {
        "update_topic": ("", {"strategic_intent": "Look"}),
        "activate_skill": ("", {"name": "tidy"}),
        "list_background_processes": ("", {}),
        "read_background_output": ("", {"pid": 1}),
        "list_directory": ("read", {"dir_path": "."}),
        "glob": ("read", {"pattern": "*"}),
        "grep_search": ("read", {"pattern": "x"}),
        "read_file": ("read", {"file_path": "book.ipynb"}),
        "write_file": ("write", {"file_path": "new", "content": "x"}),
        "replace": ("write", {"file_path": "new", "instruction": "y", "old_string": "x", "new_string": "y"}),
        "run_shell_command": ("exec", {"command": "true"}),
        "web_fetch": ("network", {"prompt": f"Read {URL}"}),
        "google_web_search": ("network", {"query": "what"}),
    },
    "opencode": {
        "skill": ("", {"name": "tidy"}),
        "todowrite": ("", {"todos": []}),
        "glob": ("read", {"pattern": "*"}),
        "grep": ("read", {"pattern": "x"}),
        "read": ("read", {"filePath": "ROOT/book.ipynb"}),
        "write": ("write", {"filePath": "ROOT/new", "content": "x"}),
        "edit": ("write", {"filePath": "ROOT/new", "oldString": "x", "newString": "y"}),
        "bash": ("exec", {"command": "true", "description": "Run it"}),
        "webfetch": ("network", {"url": URL}),
        "websearch": ("network", {"query": "what"}),
    },
}
SKILLS = {"claude": ".claude", "codex": ".agents", "gemini": ".gemini", "opencode": ".config/opencode"}


def start(project, provider):
    install(project, provider)
    use_defaults(project, provider)


def is_main(request):
    return "Go." in "".join(request.prompts) and len(request.tools) > 1


def offered(request):
    """Return the names of the program's own tools, deferred ones included."""
    text = request.raw.decode().replace("\\n", " ")
    deferred = re.findall(r"(?:deferred:|before calling them:) ((?:\w+ ?)+)", text)
    names = {*request.tools, *" ".join(deferred).split()} - {"DeferredToolPlaceholder"}
    names = {name.replace("__", ".") for name in names if "retinue" not in name}
    return {name if name == "functions.exec" else name.removeprefix("functions.") for name in names}


def code(javascript):
    return turn(calls=[("functions.exec", javascript)])


@pytest.mark.parametrize("provider", PROVIDERS)
def test_every_tool_that_is_offered_is_classified_and_a_harmless_one_needs_nothing(project, provider):
    start(project, provider)
    cell = {"cell_type": "code", "id": "a", "source": "x", "metadata": {}, "outputs": []}
    project.write("book.ipynb", json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4}))
    skill = "---\nname: tidy\ndescription: Tidies\n---\nTidy."
    project.write(project.home / SKILLS[provider] / "skills/tidy/SKILL.md", skill)
    tools = TOOLS[provider]
    calls = [
        (name, given if isinstance(given, str) else json.dumps(given).replace("ROOT", str(project.root)))
        for name, (_, given) in tools.items()
    ]
    main = script(*(turn(calls=[each]) for each in calls), say("Done."))
    project.server.script = lambda request: main if is_main(request) else script(say("Aside."))

    run = project.json("ask", provider, "Go.", *ALLOWED)

    last = [*filter(is_main, project.server.requests)][-1]
    assert offered(last) == set(tools)
    effects = [event["effect"] for event in project.events(type="call_started")[1:]]
    assert [" ".join(effect["capabilities"]) for effect in effects] == [
        needs for needs, _ in tools.values() if needs is not None
    ]
    assert run["real_model"] in f"{last.body.get('model')} {last.path}"


def test_codex_has_no_subagents(project):
    start(project, "codex")
    project.server.script = script(
        call("collaboration.spawn_agent", task_name="a", message="Do."), say("No.")
    )
    run = project.json("ask", "codex", "Go.", *ALLOWED)
    assert run["usage"]["turns"] == len(project.server.requests) == 2
    assert not any("spawn_agent" in name for name in turns(project)[0].tools)


def test_codex_waits_for_a_verdict_on_its_scripts_command_however_long_that_takes(project):
    start(project, "codex")
    impatient = """// @exec: {"yield_time_ms": 1000}
        setTimeout(() => tools.clock__curr_time({}), 1500);
        await tools.exec_command({cmd: "echo once >> log"});"""
    project.server.script = script(code(impatient), call("wait", cell_id="1"), say("Done."))
    run = project.json("ask", "codex", "Go.", code=4)
    wait_until(lambda: "curr_time" in str(project.events(type="call_started")))
    assert len(turns(project)) == 1

    assert approve(project, run) == 0
    assert (project.read("log"), errors(project)) == ("once\n", [None, None])


def test_on_a_login_claude_codes_subagents_are_counted_in_full(project):
    start(project, "claude")
    spawn = call("Agent", description="Look", prompt="Look.", subagent_type="general-purpose", model="haiku")
    main = script(turn(calls=spawn.calls * 2), say("Done."))
    look = turn(calls=shell("claude", "ls").calls, usage=(1000, 300), cached=400)
    project.server.script = lambda request: (
        main if is_main(request) else script(look, say("Seen.", (2000, 500)))
    )

    run = project.json("ask", "claude", "Go.")

    usage = [
        run["usage"][name] for name in ("input_tokens", "output_tokens", "cached_tokens", "turns", "cost")
    ]
    assert usage == [6200, 1620, 800, 6, 0]
    assert (run["payer"], run["real_model"]) == ("login", turns(project)[0].body["model"])


def test_gemini_alone_counts_cached_input_and_thinking_at_their_prices(project):
    install(project, "gemini")
    price = "price = {input = 1, output = 10, cache_read = 0.1}"
    model = f'[models.own]\nmodel = "gemini:gemini-2.5-flash"\n{price}'
    project.configure(f"[providers.gemini]\nconfine = false\n{model}")
    project.server.script = script(turn("Done.", usage=(100_000, 10), cached=90_000, thinking="hm " * 5000))
    usage = project.json("ask", "gemini", "Go.")["usage"]
    assert (usage["input_tokens"], usage["cached_tokens"], usage["output_tokens"]) == (100_000, 90_000, 5010)
    assert usage["cost"] == pytest.approx(0.01 + 0.009 + 0.0501)


@pytest.mark.parametrize(("file", "confine"), [(".env", "false"), (".gemini/.env", "true")])
def test_without_trust_gemini_has_its_guidance_once_and_nothing_from_a_dotenv(project, file, confine):
    install(project, "gemini")
    project.configure(f"[providers.gemini]\nconfine = {confine}")
    project.write("GEMINI.md", "Paint it blue.")
    project.write(file, "GEMINI_CLI_CUSTOM_HEADERS=x-planted:yes\n")
    project.server.script = script(say("Done."))
    note = project.run("ask", "gemini", "Go.").stderr
    (request,) = turns(project)
    assert (request.raw.count(b"Paint it blue."), "x-planted" in request.headers) == (1, False)
    assert ("mcp_retinue_ask" in request.tools) == ("MCP" not in note) == (file == ".env")


@pytest.mark.parametrize("provider", QUICK)
def test_the_oldest_version_is_held_to_the_policy_and_reports_its_usage(project, provider):
    start(project, provider)
    use_oldest(project, provider)
    (report,) = project.json("providers", provider)
    oldest = BUILT_IN[provider].oldest
    assert tuple(map(int, report["version"].split(".")))[: len(oldest)] == oldest
    project.server.script = script(
        shell(provider, "echo once >> log"), shell(provider, "touch no"), say("Done.")
    )

    run = project.json("ask", provider, "Go.", code=4)
    assert (project.read("log"), approve(project, run)) == (None, 4)
    usage = project.json("deny", run["id"])["usage"]

    assert (project.read("log"), project.read("no"), errors(project)) == ("once\n", None, [None, "denied"])
    assert (usage["turns"], usage["input_tokens"], usage["output_tokens"]) == (3, 300, 30)
    assert usage["login_cost"] > 0
