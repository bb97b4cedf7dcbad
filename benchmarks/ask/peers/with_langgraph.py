"""`MODEL PROMPT TURNS`: the job on LangGraph's prebuilt agent, recorded by SqliteSaver."""

import sys
from pathlib import Path
from uuid import uuid4

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver


def read(path: str) -> str:
    """Read a text file."""
    return Path(path).read_text()


model, prompt, turns = sys.argv[1:]
with SqliteSaver.from_conn_string(str(Path.home() / "checkpoints.db")) as saver:
    chat = ChatOpenAI(model=model, use_responses_api=False)
    agent = create_agent(chat, [read], system_prompt="Answer from the files.", checkpointer=saver)
    config = {"configurable": {"thread_id": str(uuid4())}, "recursion_limit": 2 * int(turns) + 1}
    state = agent.invoke({"messages": [{"role": "user", "content": prompt}]}, config)
print(state["messages"][-1].content)
