"""`MODEL PROMPT TURNS`: the job on openai-agents, recorded by SQLiteSession."""

import sys
from pathlib import Path
from uuid import uuid4

from agents import Agent, Runner, SQLiteSession, function_tool, set_default_openai_api, set_tracing_disabled


@function_tool
def read(path: str) -> str:
    """Read a text file."""
    return Path(path).read_text()


model, prompt, turns = sys.argv[1:]
set_tracing_disabled(True)
set_default_openai_api("chat_completions")
agent = Agent(name="scout", instructions="Answer from the files.", model=model, tools=[read])
session = SQLiteSession(str(uuid4()), Path.home() / "sessions.db")
print(Runner.run_sync(agent, prompt, session=session, max_turns=int(turns)).final_output)
session.close()
