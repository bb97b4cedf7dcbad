from tests.support.model_server import call, hang, say
from tests.support.project import finish

PROMPT = "\n> "


def test_a_conversation_streams_markdown_and_keeps_its_history(project):
    project.write("a.txt", "alpha")
    project.server.script = [call("read", path="a.txt"), say("It is **bold** `x` List<Pet>."), say("Bye.")]
    terminal = project.terminal("ask", "scout")
    terminal.expect(PROMPT)
    terminal.send("Read it\n")
    terminal.expect("read a.txt")
    terminal.expect("completed")
    assert "\x1b[1mbold" in terminal.before and "List<Pet>" in terminal.before
    terminal.expect(PROMPT)
    terminal.send("Two \\\nlines, and\na paste\n")
    terminal.expect("completed")
    terminal.expect(PROMPT)
    terminal.sendeof()

    assert finish(terminal) == 0
    assert project.server.requests[-1].prompts == ["Read it", "Two \nlines, and\na paste"]
    assert len({run["conversation"] for run in project.json("runs")}) == 1


def test_text_shows_while_it_arrives_and_ctrl_c_stops_only_the_turn(project):
    project.server.script = [hang(say("Streaming " * 40))]
    terminal = project.terminal("ask", "scout")
    terminal.expect(PROMPT)
    terminal.send("Talk\n")
    terminal.expect("Streaming")
    terminal.sendintr()
    terminal.expect("cancelled")
    project.server.script = [say("Again.")]
    terminal.expect(PROMPT)
    terminal.send("Once more\n")
    terminal.expect("completed")
    terminal.expect(PROMPT)
    terminal.sendeof()

    assert finish(terminal) == 0
    assert [run["state"] for run in project.json("runs")] == ["completed", "cancelled"]
