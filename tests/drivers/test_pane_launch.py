"""What each provider's `pane` module makes of arguments and payloads, where no screen is needed."""

import json

import pytest

from retinue.core.errors import UsageError
from retinue.core.team.adapter import HookEvent, HookEventKind, LaunchConfig
from retinue.drivers.pane.adapters import built_in_adapter


@pytest.fixture
def launch(tmp_path):
    def launch(provider, arguments, session=None):
        (folder := tmp_path / "member").mkdir(exist_ok=True)
        config = LaunchConfig(
            command=[provider],
            arguments=arguments,
            hook=["retinue", "hook", provider],
            server=["retinue", "mcp"],
            variables=[],
            environ={"HOME": str(tmp_path / "home")},
            folder=folder,
            session=session,
        )
        return built_in_adapter(provider).launch(config).argv

    return launch


@pytest.mark.parametrize(
    ("provider", "options", "prompt"),
    [
        ("claude", ["--model", "opus"], ["Deploy"]),
        ("claude", ["--append-system-prompt", "- be brief", "--verbose"], ["Deploy"]),
        ("claude", ["--add-dir", "a", "b", "--novel=1"], ["--", "Deploy"]),
        ("codex", ["-c", "model=x", "--search"], ["Deploy", "-i", "a.png", "b.png"]),
        ("gemini", ["--include-directories", "a"], ["Deploy", "now"]),
        ("gemini", ["-y"], ["-i", "Deploy"]),
        ("opencode", ["--agent", "plan"], ["--prompt=Deploy"]),
    ],
)
def test_only_the_first_launch_gets_the_first_prompt(launch, provider, options, prompt):
    given = [*options, *prompt]

    assert launch(provider, given)[-len(given) :] == given
    for session in ("abc", ""):
        again = launch(provider, given, session)
        assert again[-len(options) :] == options
        assert ("abc" in again, "Deploy" in " ".join(again)) == (bool(session), False)


@pytest.mark.parametrize(
    ("provider", "arguments", "cause"),
    [
        ("claude", ["--resume=abc"], "another conversation"),
        ("claude", ["-c"], "another conversation"),
        ("claude", ["--bare"], "could not follow"),
        ("claude", ["--novel", "word"], "cannot tell whether `word`"),
        ("claude", ["-dc"], "cannot read `-dc`"),
        ("codex", ["-m", "x", "resume"], "another conversation"),
        ("codex", ["-c", "notify=[]"], "could not follow"),
        ("codex", ["--config=hooks={}"], "could not follow"),
        ("gemini", ["-r", "latest"], "another conversation"),
        ("gemini", ["-e", "none"], "could not follow"),
        ("gemini", ["--yolo", "false"], "cannot tell whether `false`"),
        ("opencode", ["--pure"], "could not follow"),
        ("opencode", ["run"], "a folder or a command"),
    ],
)
def test_arguments_that_undo_the_wiring_or_choose_a_conversation_are_refused(
    launch, provider, arguments, cause
):
    with pytest.raises(UsageError, match=cause):
        launch(provider, arguments)


def test_codex_is_heard_only_about_a_thread_that_it_saved_for_the_user(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    (day := tmp_path / "sessions/2026/01/02").mkdir(parents=True)
    for thread, source in (("own", "cli"), ("child", {"subagent": "review"})):
        (day / f"rollout-2026-01-02-{thread}.jsonl").write_text(json.dumps({"payload": {"source": source}}))
    ending = {"type": "agent-turn-complete", "input-messages": ["a", "b"], "last-assistant-message": "c"}

    heard = [
        built_in_adapter("codex").parse_hook(ending | {"thread-id": each})
        for each in ("own", "child", "title")
    ]

    assert heard == [HookEvent(HookEventKind.ANSWER, "own", "b", "c"), None, None]


@pytest.mark.parametrize(
    ("last", "hook_text", "expected"),
    [
        (
            {"type": "gemini", "content": "Yes, done"},
            "Let me see.\nYe s, done",
            (HookEventKind.ANSWER, "Yes, done"),
        ),
        ({"type": "gemini", "content": "Yes"}, "Something else", (HookEventKind.ANSWER, None)),
        ({"type": "error", "content": "[API Error]"}, "Let me see.", (HookEventKind.BREAK, None)),
    ],
)
def test_geminis_reply_is_taken_only_where_its_record_and_its_hook_agree(tmp_path, last, hook_text, expected):
    messages = [
        {"type": "user", "content": [{"text": "Hi"}]},
        {"type": "gemini", "content": "Let me see."},
        last,
    ]
    lines = [json.dumps({"id": str(number), **each}) for number, each in enumerate(messages)]
    (record := tmp_path / "chat.jsonl").write_text("\n".join([*lines, '{"$set": {}}', ""]))
    payload = {"hook_event_name": "AfterAgent", "transcript_path": str(record), "prompt_response": hook_text}

    signal = built_in_adapter("gemini").parse_hook(payload)

    assert (signal.kind, signal.reply) == expected


@pytest.mark.parametrize(("task", "reply"), [("shell", "Started"), ("subagent", None)])
def test_claude_has_not_answered_while_a_subagent_works_for_it(task, reply):
    stop = {
        "hook_event_name": "Stop",
        "last_assistant_message": "Started",
        "background_tasks": [{"type": task}],
    }

    assert built_in_adapter("claude").parse_hook(stop).reply == reply
