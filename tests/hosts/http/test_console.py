"""The console in real Chromium."""

import threading
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium
from tests.support.model_server import call, say
from tests.support.serving import PETS
from tests.support.waiting import wait_until

MARKUP = "<img src=x onerror=alert(1)></pre><script>alert(2)</script>"
MARGIN_OF_SIX_DIGITS = """line => {
    line.dataset.number = "123456";
    const style = getComputedStyle(line, "::before"), pen = new OffscreenCanvas(1, 1).getContext("2d");
    pen.font = `${style.fontSize} ${style.fontFamily}`;
    return parseFloat(style.width) - parseFloat(style.paddingRight) - pen.measureText("123456").width;
}"""
PAGES = ("runs", "inbox", "team", "generators", "apis")


@contextmanager
def signed_in(served, **options):
    """It fails on a script's error, a breach of the content policy, or a request to elsewhere."""
    troubles = []
    with chromium() as browser:
        page = browser.new_context(**options).new_page()
        page.on("pageerror", troubles.append)
        page.on("dialog", troubles.append)
        page.on("console", lambda said: "Content Security Policy" in said.text and troubles.append(said.text))
        page.on("request", lambda request: request.url.startswith(served.url) or troubles.append(request.url))
        page.goto(served.link)
        assert page.url == f"{served.url}/console/runs"
        yield page
    assert troubles == []


def press(page, name):
    """A page that has just changed takes no decision for a moment."""
    expect(page.locator("body")).not_to_have_attribute("data-settling", "")
    with page.expect_navigation():  # until its scripts have run
        page.get_by_role("button", name=name, exact=True).press("Enter")


def test_a_person_watches_a_run_live_and_approves_its_call(project, served):
    project.write("a.txt", "old\n")
    may_answer = threading.Event()
    steps = [
        call("read", path="a.txt"),
        call("write", path="a.txt", content="new\n"),
        say(f"**Done.** {MARKUP}"),
    ]
    project.server.script = lambda request: may_answer.wait(60) and steps[request.turn]
    with signed_in(served) as page:
        served.post("/runs", 202, agent="coder", prompt=f"Renew {MARKUP}")
        page.get_by_role("link", name="Renew").click()
        expect(page.locator(".heading .badge")).to_have_text("running")
        may_answer.set()
        expect(page.locator(".pending .added")).to_have_text("+new")
        expect(page.get_by_role("link", name="Inbox 1")).to_be_visible()
        press(page, "Approve")
        expect(page.locator("#answer")).to_have_text(f"Answer Done. {MARKUP}", use_inner_text=True)
        expect(page.locator("#answer strong")).to_have_text("Done.")
        expect(page.locator("#changes .removed")).to_have_text("-old")
        expect(page.locator(".chart g")).to_have_count(3)
        expect(page.locator("main img, main script")).to_have_count(0)
    assert project.read("a.txt") == "new\n"


def test_the_inbox_keeps_a_draft_while_it_changes_and_settles_things_in_place(project, served):
    project.write(".retinue/agents/asker.md", "---\ntools: [ask_user]\n---\nYou ask.")
    project.write(".retinue/agents/lead.md", "---\ntools: [delegate]\ndelegates: [coder]\n---\nYou lead.")

    def reply(request):
        if request.results:
            return say(request.results[-1])
        if "delegate" in request.tools:
            return call("delegate", agent="coder", prompt="Build")
        return (
            call("exec", argv=["make"])
            if "exec" in request.tools
            else call("ask_user", question="Which colour?")
        )

    project.server.script = reply
    with signed_in(served) as page:
        page.get_by_role("link", name="Inbox").click()
        asking = served.post("/runs", 202, agent="asker", prompt="Paint")["id"]
        page.get_by_label("Your answer").fill("Blue")
        leading = served.post("/runs", 202, agent="lead", prompt="Lead")["id"]
        expect(page.locator(".pending h2")).to_have_text(["A question", "Approval needed"])
        expect(page.get_by_label("Your answer")).to_be_focused()
        press(page, "Answer")
        assert served.settled(asking, "completed")["output"] == "Blue"
        page.get_by_label("Why it is denied").fill("Use ninja")
        press(page, "Deny")
        expect(page.get_by_text("Nothing waits for you.")).to_be_visible()
        assert "Use ninja" in served.settled(leading, "completed")["output"]
        page.goto(f"{served.url}/console/runs/{leading}")
        expect(page.locator("#tree a")).to_have_text(["lead", "coder"])


@pytest.mark.parametrize(
    ("file", "schema", "lit"),
    [
        (
            "pets.yaml",
            PETS.replace("type: string", f"description: '{MARKUP}'"),
            ["age:", "type: integer", "minimum: 0"],
        ),
        (
            "pets.graphql",
            "type Query { pet: Pet }\ntype Pet {\n  name: String\n  age: Int\n}\n",
            ["age: Int"],
        ),
    ],
    ids=["openapi", "graphql"],
)
def test_a_line_is_traced_to_its_schema_and_back(project, served, file, schema, lit):
    project.write(file, schema)
    project.write("retinue.toml", f'[apis.pets]\nsource = "{file}"\ngenerators = ["zod"]\noutput = "gen"\n')
    with signed_in(served) as page:
        page.get_by_role("link", name="APIs").click()
        press(page, "Record and trace")
        page.locator("#code [data-pointer$='/age']").last.click()
        expect(page.locator("#schema .lit")).to_have_text(lit)
        page.locator("#schema [data-place]", has_text="name:").last.click()
        expect(page.locator("#code .lit").first).to_contain_text("name")
        expect(page.locator("#origin")).to_contain_text("/name, line")
        page.locator("#schema").press("ArrowDown")
        expect(page.locator("#schema .lit")).to_have_text(lit)
        expect(page.locator("main img, main script")).to_have_count(0)
        assert page.locator("#schema [data-number]").last.evaluate(MARGIN_OF_SIX_DIGITS) > 4


def test_every_page_fits_a_phone_and_generators_can_be_searched(served):
    for schema in (PETS, PETS.replace("age:", "years:")):
        served.post("/schemas/pets/versions", 201, schema=schema)
    generation = served.post("/artifacts", registered={"name": "pets"}, generators=["zod"])["manifest"][
        "trace_id"
    ]
    with signed_in(served, viewport={"width": 360, "height": 700}, color_scheme="dark") as page:
        for path in (*PAGES, f"generations/{generation}", "apis/pets"):
            assert page.goto(f"{served.url}/console/{path}").status == 200
            assert page.evaluate("document.documentElement.scrollWidth") == 360, path
        expect(page.locator("#changes li")).to_contain_text("renamed to years")
        page.goto(f"{served.url}/console/generators")
        page.get_by_role("searchbox").press_sequentially("spring")
        expect(page.locator("#found h2")).to_have_text(["kotlin-spring"])
        assert page.request.get(f"{served.url}/console/runs").status == 200
        page.get_by_role("button", name="Sign out").click()
        wait_until(lambda: page.request.get(f"{served.url}/console/runs").status == 401)


def test_links_and_entities_in_an_answer_stay_text(project, served):
    words = "[Approve](/console/sign-in) <http://a.example> ![x](/y) [r] &#x202e;"
    project.server.script = lambda _: say(f"{words}\n\n[r]: /z\n\n| n |\n|--:|\n| 1 |")
    run = served.post("/runs", 202, agent="scout", prompt="go")["id"]
    served.settled(run, "completed")
    with signed_in(served) as page:
        page.goto(f"{served.url}/console/runs/{run}")
        expect(page.locator("#answer p")).to_have_text([words, "[r]: /z"])
        expect(page.locator("#answer td")).to_have_text("1")


def test_a_card_takes_no_click_just_after_its_page_has_loaded(project, served):
    project.server.script = lambda _: call("write", path="a", content="")
    served.settled(served.post("/runs", 202, agent="coder", prompt="go")["id"], "waiting")
    submit = """() => document.querySelector('.pending form')
        .dispatchEvent(new Event('submit', {bubbles: true, cancelable: true}))"""
    with signed_in(served) as page:
        page.clock.install(time=0)
        page.clock.pause_at(3600)
        page.goto(f"{served.url}/console/inbox")
        assert not page.evaluate(submit)
        page.clock.run_for(1000)
        assert page.evaluate(submit)
