import asyncio
import dataclasses
import datetime
import functools
import json
import threading
from pathlib import Path
from typing import Annotated, Literal

import pytest

from retinue.core.errors import UsageError
from retinue.core.permissions.effects import Capability
from retinue.core.runs.transcript import ToolSpec
from retinue.tools.function import tool


@dataclasses.dataclass
class Item:
    sku: str
    due: datetime.date


@tool(capabilities=["network", "read"])
def stock(sku: Annotated[str, "The product."], warehouse: "Literal['east', 'west']" = "east") -> int:
    """Count the units in stock."""
    return len(sku + warehouse)


def test_a_function_describes_itself_and_stays_callable(workspace):
    properties = {
        "sku": {"type": "string", "description": "The product."},
        "warehouse": {"enum": ["east", "west"], "default": "east"},
    }
    schema = {"type": "object", "properties": properties, "required": ["sku"], "additionalProperties": False}
    assert stock.spec == ToolSpec("stock", "Count the units in stock.", schema)
    assert (stock("ab"), stock.__name__, workspace.call(stock, sku="ab")) == (6, "stock", "6")
    assert workspace.plan(stock, sku="ab").effect.capabilities == (Capability.READ, Capability.NETWORK)


def test_arguments_arrive_as_their_hinted_types_and_results_leave_as_json(workspace):
    @tool(capabilities=[])
    async def order(count: int, /, items: list[Item], *, file: Path = Path("a"), note=None):
        assert (count, type(count), items) == (2, int, [Item("x", datetime.date(2030, 1, 2))])
        return {"items": items, "file": file / "b"}

    items = [{"sku": "x", "due": "2030-01-02"}]
    assert json.loads(workspace.call(order, count=2.0, items=items)) == {"items": items, "file": "a/b"}
    assert json.loads(workspace.call(order, count=2, items=items, file="c"))["file"] == "c/b"
    failure = workspace.failure(order, count=2, items=[{"sku": "x", "due": "soon"}])
    assert failure.code == "bad_arguments" and "items[0].due" in failure.message


def test_methods_partials_and_lambdas_serve_too(workspace):
    class Greeter:
        async def greet(self, greeting: str, name: str):
            return f"{greeting} {name}"

    hello = tool(functools.partial(Greeter().greet, "Hello"), capabilities=[], name="hello")
    later = tool(lambda: Greeter().greet("So", "long"), capabilities="read", name="later")
    assert (workspace.call(hello, name="you"), workspace.call(later)) == ("Hello you", "So long")


@pytest.mark.parametrize("error", [KeyError("x"), OSError(28, "full"), SystemExit(1), StopIteration()])
def test_an_exception_becomes_an_observation(workspace, error):
    def fail():
        raise error

    async def fail_later():
        fail()

    failure = workspace.failure(tool(fail, capabilities=[]))
    assert failure.message == f"fail raised {type(error).__name__}: {error}"
    assert workspace.failure(tool(fail_later, capabilities=[])).code == "tool_failed"


def test_an_approval_shows_all_arguments_and_holds_only_for_them(workspace):
    first, second = (workspace.plan(stock, sku="x" * 500 + end) for end in "12")
    assert first.effect != second.effect
    assert first.effect == workspace.plan(stock, sku="x" * 500 + "1").effect
    assert json.loads(first.preview()) == {"sku": "x" * 500 + "1"}


@pytest.mark.parametrize(
    ("function", "options", "said"),
    [
        (lambda: 0, {"name": "a", "capabilities": ["netwrok"]}, "Did you mean `network`?"),
        (lambda: 0, {"capabilities": []}, "Pass `name=`"),
        (lambda *rest: 0, {"name": "a", "capabilities": []}, "`*rest` takes any number"),
    ],
)
def test_a_mistake_is_reported_when_the_tool_is_made(function, options, said):
    with pytest.raises(UsageError) as caught:
        tool(function, **options)
    assert said in str(caught.value)


def test_a_hint_with_no_json_form_is_refused():
    def wait(event: threading.Event): ...

    with pytest.raises(UsageError, match="Event"):
        tool(wait, capabilities=[])


def test_cancelling_does_not_wait_for_a_sync_function(workspace):
    started, release, threads = threading.Event(), threading.Event(), []

    @tool(capabilities=[])
    def block():
        threads.append(threading.current_thread())
        started.set()
        release.wait(60)

    async def drive():
        task = asyncio.create_task(workspace.plan(block).perform())
        await asyncio.to_thread(started.wait)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(drive())
    assert threads[0].is_alive() and threads[0].daemon
    release.set()
    threads[0].join()
