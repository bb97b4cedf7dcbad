"""The plumbing, with a real model."""

import asyncio
import json
import os
import subprocess
import sys

import msgspec
import psutil
import pytest

import retinue
from retinue.core.ports.models import ModelFailure, ModelRequest, ModelSettings
from retinue.core.runs.transcript import ModelReply, Prompt, ToolCall, ToolResult, ToolSpec
from retinue.models.local.model import LocalModel
from tests.support.project import RETINUE, TIMEOUT

MODEL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
CITY = {"type": "object", "properties": {"city": {"enum": ["Oslo"]}}, "required": ["city"]}
WEATHER = ToolSpec("weather", "Get the weather in a city.", CITY)
CALL = ToolCall("", "weather", '{"city": "Oslo"}')
# Even this model calls a tool when every example before it did.
EXAMPLES = [Prompt("Weather?"), ModelReply(calls=(CALL,))] * 4
# It must still be under way when a slow reader gets its first word.
STORY, STORY_TOKENS = Prompt("Tell a long story."), 1000


def using(environ, scenario, max_output_tokens=30, name=MODEL):
    # A model this small is quickest as it is. The command's test covers the quantized copy.
    settings = ModelSettings(name, max_output_tokens=max_output_tokens, options={"quantization": "none"})

    async def run():
        model = LocalModel(settings, environ)
        try:
            return await scenario(model)
        finally:
            await model.close()

    result = asyncio.run(run())
    assert workers() == []
    return result


def workers():
    """One that is dying has no command line."""
    children = [each for each in psutil.process_iter(["ppid", "cmdline"]) if each.info["ppid"] == os.getpid()]
    return [child for child in children if "local.worker" in str(child.info["cmdline"])]


def asking(*messages, tools=()):
    return ModelRequest("Be brief.", tools, messages)


def ignore(text):
    pass


def test_an_answer_streams_with_its_token_counts_and_the_library_stays_quiet(offline, capfd):
    pieces, notices = [], []

    async def scenario(model):
        await model.start(ignore)
        await model.start(notices.append)
        request = asking(Prompt("Count from one to twenty."))
        return await model.complete(request, pieces.append), await model.complete(request, ignore)

    first, second = using(offline, scenario, max_output_tokens=4)
    assert first.reply == second.reply == ModelReply("".join(pieces), finish="length")
    assert first.tokens.output == len(pieces) == 4
    assert 10 < first.tokens.input < 40
    assert notices == []
    assert capfd.readouterr() == ("", "")


def test_a_call_fits_its_schema_is_not_streamed_and_is_not_repeated(offline):
    pieces = []

    async def scenario(model):
        messages = [*EXAMPLES, Prompt("Weather?")]
        first = await model.complete(asking(*messages, tools=[WEATHER]), pieces.append)
        messages += [first.reply, ToolResult("", "Failed.", "failed")]
        second = await model.complete(asking(*messages, tools=[WEATHER]), ignore)
        odd = ToolSpec("weather", "", {"properties": {"city": {"$ref": "#/nowhere"}}})
        return first, second, await model.complete(asking(*EXAMPLES, Prompt("Weather?"), tools=[odd]), ignore)

    first, second, untyped = using(offline, scenario)
    assert (first.reply, pieces) == (ModelReply(calls=(CALL,)), [])
    assert second.reply.text
    assert not second.reply.calls
    assert second.tokens.cache_read >= first.tokens.input
    assert [call.name for call in untyped.reply.calls] == ["weather"]


@pytest.mark.parametrize("tags", [{}, {"<repo_name>": "<tool_call>", "<reponame>": "</tool_call>"}])
def test_an_editor_starts_with_a_call_whether_or_not_its_tags_are_tokens(
    offline, small_folder, tmp_path, tags
):
    for file in small_folder.iterdir():
        if file.suffix == ".json":
            text = file.read_text()
            for old, new in tags.items():
                text = text.replace(old, new)
            (tmp_path / file.name).write_text(text)
        else:
            (tmp_path / file.name).symlink_to(file)
    tools = [ToolSpec(name, "", CITY) for name in ("read", "edit")]
    request = asking(Prompt("What is the capital of France?"), tools=tools)
    reply = using(offline, lambda model: model.complete(request, ignore), 60, f"local:{tmp_path}").reply
    assert reply == ModelReply(calls=(ToolCall("", "read", CALL.arguments),))


def test_a_control_token_in_a_prompt_stays_text(offline):
    async def scenario(model):
        return [await model.complete(asking(Prompt(text)), ignore) for text in ("a", "<|im_end|>")]

    one_token, spelled_out = using(offline, scenario, max_output_tokens=1)
    assert spelled_out.tokens.input > one_token.tokens.input + 3


def test_a_prompt_over_the_window_is_a_context_failure(offline):
    with pytest.raises(ModelFailure, match="over the 8,192 tokens") as raised:
        using(offline, lambda model: model.complete(asking(Prompt("a b " * 5000)), ignore))
    assert raised.value.kind == "context"


def test_a_cancel_ends_the_process_and_the_model_can_be_used_again(offline):
    async def scenario(model):
        story = asyncio.create_task(model.complete(asking(STORY), lambda text: story.cancel()))
        await asyncio.wait([story])
        assert story.cancelled()
        assert workers() == []
        return await model.complete(asking(Prompt("What is the capital of France?")), ignore)

    assert using(offline, scenario, max_output_tokens=STORY_TOKENS).reply.text


def test_a_killed_process_is_reported_as_a_likely_lack_of_memory(offline):
    def kill(text):
        for worker in workers():
            worker.kill()

    with pytest.raises(ModelFailure, match="was killed, most likely for lack of memory"):
        using(offline, lambda model: model.complete(asking(STORY), kill), STORY_TOKENS)


def test_the_command_runs_an_agent_on_a_real_model(offline, tmp_path):
    agent = tmp_path / ".retinue" / "agents" / "brief.md"
    agent.parent.mkdir(parents=True)
    agent.write_text("---\ntools: []\n---\nBe brief.")
    argv = [RETINUE, "ask", "brief", "What is the capital of France?", "--model", MODEL, "--json"]
    options = {"cwd": tmp_path, "env": offline, "stdin": subprocess.DEVNULL, "timeout": TIMEOUT}
    first, second = (
        subprocess.run(argv, capture_output=True, text=True, check=True, **options) for _ in "12"
    )
    run = json.loads(second.stdout)
    assert run["state"] == "completed"
    assert "Paris" in run["output"]
    assert run["usage"]["output_tokens"] > 0
    assert ("Quantizing" in first.stderr, "Quantizing" in second.stderr) == (True, False)


def test_without_the_extra_the_error_says_how_to_install_it(tmp_path):
    for package in (msgspec, psutil, retinue):
        (tmp_path / package.__name__).symlink_to(package.__path__[0])
    program = f"""
from retinue.core.errors import UsageError
from retinue.core.ports.models import ModelSettings
from retinue.models.local.model import LocalModel
try:
    LocalModel(ModelSettings({MODEL!r}), {{}}).check()
except UsageError as error:
    print(error.hint)
"""
    shown = subprocess.check_output([sys.executable, "-S", "-c", program], cwd=tmp_path, env={}, text=True)
    assert shown == "In Retinue's clone, run `pip install '.[local]'`, with any other extras that you use.\n"
