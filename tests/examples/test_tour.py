import re
import socket
import subprocess
import sys
from contextlib import contextmanager

from tests.support import agents
from tests.support.model_server import call, error, hang, say
from tests.support.shop import EXAMPLE
from tests.support.tasks import agent_of
from tests.support.waiting import wait_until

ADDS_SPRING = """sed -i 's/35}/35, "SPRING": 20}/' shop/discounts.py"""


@contextmanager
def touring(project, *arguments):
    argv = [sys.executable, EXAMPLE.with_name("tour.py"), *arguments]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with subprocess.Popen(argv, cwd=project.root, env=project.environ, text=True, **pipes) as tour:
        try:
            yield tour
        finally:
            tour.kill()


def with_task(clerk):
    task = agents.script(lambda request: agents.shell(agent_of(request), ADDS_SPRING), say("Done."))
    return lambda request: task(request) if "SPRING" in "".join(request.prompts) else clerk(request)


def is_serving(project):
    port = re.search(r":(\d+)", project.read(".cache/shop/retinue.toml"))[1]
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(port))) == 0


def test_the_clerk_answers_from_the_running_api_and_nothing_is_left_running_or_trusted(project):
    project.write(".cache/shop/left_over", "")
    project.server.script = with_task(
        lambda request: say(request.results[-1]) if request.turn else call("get_product", productId="teapot")
    )
    with touring(project) as tour:
        printed = tour.communicate()[0]
    assert tour.returncode == 0
    assert re.findall(r"(?m)^\$ retinue (\w+)", printed) == ["generate", "sync", "task", "ask"]
    assert "renamed to unit_price" in printed and "SPRING" in project.read(".cache/shop/shop/discounts.py")
    assert re.search(r'"stock": ?17', printed)
    assert "class Product" in project.read(".cache/shop/shop_api/models/product.py")
    assert project.read(".cache/shop/left_over") is None
    assert not is_serving(project)
    assert not (project.state / "trust").exists()


def test_the_first_part_needs_no_model_and_another_program_needs_none_either(project):
    agents.install(project, "claude")
    del project.environ["RETINUE_MODEL"]
    project.server.script = with_task(None)
    for flags, commands in ((["--part=1"], ["generate", "sync"]), (["--part=2", "--agent=claude"], ["task"])):
        assert not project.server.requests
        with touring(project, *flags) as tour:
            assert re.findall(r"(?m)^\$ retinue (\w+)", tour.communicate()[0]) == commands
        assert tour.returncode == 0


def test_a_run_that_fails_fails_the_tour(project):
    project.server.script = with_task(lambda _: error(401))
    with touring(project, "Is there tea?") as tour:
        assert "'Is there tea?'" in tour.communicate()[0]
    assert tour.returncode == 1
    assert not is_serving(project)


def test_the_server_stops_even_if_the_tour_is_killed(project):
    project.server.script = with_task(lambda _: hang())
    with touring(project):
        project.wait_for_requests(3)
        assert is_serving(project)
    wait_until(lambda: not is_serving(project))
    project.run("cancel", "last", cwd=project.root / ".cache/shop")
