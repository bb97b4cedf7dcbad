import signal

import pytest

from tests.support.model_server import call
from tests.support.project import finish
from tests.support.tasks import BREAK, GUT, MEND, subjects, write_plan
from tests.support.waiting import wait_until

PLAN = ("task", "coder", "--plan", "backlog")


def statuses(report):
    return {row["name"]: row["status"] for row in report["tasks"]}


def test_a_plan_lands_what_is_right_and_running_it_again_does_only_the_rest(shop, players):
    write_plan(
        shop, one="", two="after: one", bad="attempts: 1", later="after: [bad, one]", last="after: later"
    )
    players |= {"one": ["echo 1 > one"], "two": ["cp one two"], "bad": [BREAK]}
    players |= {"later": ["touch later"], "last": ["touch last"]}
    report = shop.json(*PLAN, "--land", code=1)
    assert statuses(report) == {
        "bad": "failing",
        "one": "landed",
        "later": "skipped",
        "two": "landed",
        "last": "skipped",
    }
    assert subjects(shop) == ["Do one", "Do two"] and shop.read("two") == "1\n"
    players.prompts.clear()
    players["bad"] = ["touch good"]
    assert statuses(shop.json(*PLAN, "--dry-run"))["two"] == "landed"
    assert set(statuses(shop.json(*PLAN, "--land")).values()) == {"landed"}
    assert sorted(players.prompts) == ["bad", "last", "later"]
    shop.run("discard", report["tasks"][0]["run"])
    shop.run("runs", "prune", "--older-than", "0")
    assert shop.json("runs") == []
    players.prompts.clear()
    players["two"] = ["touch more"]
    shop.write("backlog/two.md", "Do two again\n")
    shop.run(*PLAN, "--land")
    assert list(players.prompts) == ["two"] and subjects(shop)[5:] == ["Do two again"]


@pytest.mark.parametrize("landing", [("land", "--all"), ("land", "last"), (*PLAN, "--land")])
def test_without_land_a_task_starts_from_the_branches_before_it(shop, players, landing):
    write_plan(shop, one="", two="", both="after: one, two\ncheck: grep -q 2 both")
    players |= {"one": ["echo 1 > one"], "two": ["echo 2 > two"], "both": ["cat one two > both"]}
    report = shop.json(*PLAN)
    assert set(statuses(report).values()) == {"verified"} and subjects(shop) == []
    assert (
        report["next"] == f"retinue land {report['id'][:8]}" and report["tasks"][2]["diff_size"]["files"] == 1
    )
    requests = len(shop.server.requests)
    shop.run(*PLAN)
    shop.run(*landing)
    assert (
        len(shop.server.requests) == requests and shop.read("both") == "1\n2\n" and len(subjects(shop)) == 3
    )


@pytest.mark.parametrize("flags", [("--check", "false"), ("--base", "other")])
def test_a_verified_task_is_not_carried_over_to_other_checks_or_another_target(shop, players, flags):
    shop.git("branch", "other")
    write_plan(shop, one="")
    players["one"] = ["touch one"]
    shop.run(*PLAN)
    shop.run(*PLAN, "--land", *flags, code=int("false" in flags))
    assert (subjects(shop), subjects(shop, "other")) == ([], ["Do one"] * ("other" in flags))


def test_a_landed_task_is_not_redone_when_renamed_marked_done_or_needless(shop, players):
    write_plan(shop, one="", two="", twin="")
    shop.commit()
    players |= {"one": ["echo Done >> backlog/one.md"], "two": ["touch same"], "twin": ["touch same"]}
    shop.run(*PLAN, "--land")
    needed = next(name for name in ("two", "twin") if f"Do {name}" in subjects(shop))
    shop.git("mv", f"backlog/{needed}.md", "backlog/02.md")
    players.prompts.clear()
    assert shop.json(*PLAN, "--land")["done"] == 3 and not players.prompts


def test_a_task_is_redone_when_the_one_before_it_was(shop, players):
    write_plan(shop, one="", two="after: one")
    players |= {"one": ["echo old > one"], "two": ["cp one two"]}
    shop.run(*PLAN)
    shop.write("backlog/one.md", "Do one anew")
    players["one"] = [BREAK] * 3 + [f"{MEND}; echo new > one"]
    failed = shop.json(*PLAN, code=1)["tasks"][0]["run"]
    assert "do not land: one, two" in shop.run("land", "last", code=1).stderr
    shop.run("task", "coder", "Again", "--continue", failed)
    shop.run(*PLAN, "--land")
    assert shop.read("two") == "new\n"


def test_a_plan_goes_on_in_the_same_worktree_after_ctrl_c(shop, players):
    def slowly(request):
        if request.results and not released:
            asked.append(True)
            wait_until(lambda: released)
        return ["echo once >> one", None]

    asked, released = [], []
    write_plan(shop, one="")
    players["one"] = slowly
    with shop.start(*PLAN, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as working:
        wait_until(lambda: asked)
        working.send_signal(signal.SIGINT)
        assert working.wait() == 1
    released.append(True)
    shop.run(*PLAN, "--land")
    assert shop.read("one") == "once\n" and len(shop.git("branch").splitlines()) == 2


def test_jobs_bounds_the_tasks_at_work_and_they_do_work_at_once(shop, players):
    def after_both_began(word):
        def steps(_):
            began.add(word)
            wait_until(lambda: len(began) >= 2)
            most.append(
                sum(child["state"] == "running" for child in shop.json("show", "last", code=None)["children"])
            )
            return [f"touch {word}"]

        return steps

    began, most = set(), []
    write_plan(shop, one="", two="", three="")
    players |= {word: after_both_began(word) for word in ("one", "two", "three")}
    shop.run(*PLAN, "--jobs", "2")
    assert max(most) == 2


def test_max_cost_bounds_the_whole_plan(shop, players):
    words = [f"task{number}" for number in range(6)]
    write_plan(shop, **dict.fromkeys(words, ""))
    players |= {word: [f"touch {word}"] for word in words}
    one = shop.json("task", "coder", "Do task0")["cost"]
    report = shop.json(*PLAN, "--jobs", "1", "--max-cost", str(2.2 * one), code=1)
    assert report["done"] == 2 and report["cost"] < 3 * one and statuses(report)["task5"] == "skipped"


def test_default_limits_bound_each_task_and_not_the_plan(shop, players):
    shop.configure("[budget]\nturns = 3")
    write_plan(shop, one="", two="", three="budget: {turns: 1}")
    players |= {word: [f"touch {word}"] for word in ("one", "two", "three")}
    report = shop.json(*PLAN, code=1)
    assert report["done"] == 2 and "--max-turns 1" in report["tasks"][1]["detail"]


def test_a_task_that_waits_holds_up_no_other_and_each_answer_reaches_its_own(shop, players):
    write_plan(shop, one="", two="", free="", later="after: two")
    players |= {word: [call("ask_user", question=f"{word}?"), f"touch {word}"] for word in ("one", "two")}
    players |= {"free": ["touch free"], "later": ["touch later"]}
    shop.write("backlog/one.md", "---\ncheck: test -e one\n---\nDo one")
    shop.write("backlog/two.md", "---\ncheck: test -e two\n---\nDo two")
    report = shop.json(*PLAN, "--land", code=4)
    assert statuses(report) == {"free": "landed", "one": "waiting", "two": "waiting", "later": "pending"}
    report = shop.json("answer", report["tasks"][2]["run"], "Yes", code=4)
    assert statuses(report) == {"free": "landed", "one": "waiting", "two": "landed", "later": "landed"}
    assert shop.json("answer", "last", "Yes")["done"] == 4


def test_a_plan_that_was_stopped_goes_on_and_one_at_work_is_not_started_twice(shop, players):
    def slowly(_):
        asked.append(True)
        wait_until(lambda: released)
        return ["touch two"]

    asked, released = [], []
    write_plan(shop, one="", two="after: one")
    players |= {"one": ["echo 1 >> one"], "two": slowly}
    with shop.start(*PLAN, "--land") as working:
        wait_until(lambda: asked)
        assert "is working through this plan" in shop.run(*PLAN, "--land", code=5).stderr
        working.send_signal(signal.SIGTERM)
        assert working.wait() == 4
    assert statuses(shop.json("show", "last")) == {"one": "landed", "two": "waiting"}
    released.append(True)
    shop.run(*PLAN, "--land")
    assert (len(shop.json("runs")), subjects(shop), shop.read("one")) == (5, ["Do one", "Do two"], "1\n")


def test_a_terminal_gets_a_live_table(shop, players):
    def slowly(_):
        wait_until(lambda: seen)
        return ["touch one"]

    seen = []
    write_plan(shop, one="", two="after: one")
    players |= {"one": slowly, "two": ["touch two"]}
    terminal = shop.terminal(*PLAN)
    terminal.expect(r"one +coder +\w+ +working +ask coder: Do one.*\n.*two +coder +pending")
    seen.append(True)
    terminal.expect("2 of 2 tasks done")
    assert finish(terminal) == 0


def test_a_dry_run_shows_the_order_and_starts_nothing(shop):
    for name, text in {
        "10": "Do",
        "2": "---\nafter: 3\nagent: scout\n---\nDo",
        "03": "Do",
        "README": "Hi",
    }.items():
        shop.write(f"backlog/{name}.md", "\ufeff" + text.replace("scout", "coder").replace("\n", "\r\n"))
    lines = shop.run(*PLAN, "--dry-run").stdout.splitlines()
    assert [line.split() for line in lines[1:]] == [
        ["03", "coder", "pending"],
        ["10", "coder", "pending"],
        ["2", "coder", "03", "pending"],
    ]
    assert shop.json("runs") == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "---\nattempts: 2\nafter: one\n---\nDo",
            "two.md:3: `after`: these wait for each other|one.md:2: `after`: these",
        ),
        ("---\n\nafter: onne\n---\nDo", "two.md:3: `after`: there is no task `onne`"),
        ("---\nagent: nobody\n---\nDo", "two.md:2: `agent`"),
        ("---\nreviewer: coder\n---\nDo", "two.md:2: `reviewer`: unknown key"),
        ("---\ncheck: a | b\n---\nDo", "two.md:2: `check`: no shell"),
        ("---\nattempts: none\n---\nDo", "two.md:2: `attempts`"),
        ("---\nagent: [\n---\nDo", "two.md:"),
        ("---\nagent: coder\nDo", "two.md:1: the front matter never ends"),
        ("after: one\n\nDo", "two.md:1: `after` is outside the front matter"),
        ("---\nagent: coder\n---\n", "two.md:4: there is no task"),
        ("---\nagent: scout\n---\nDo", "backlog/two: The policy denies `write`"),
    ],
)
def test_a_broken_plan_is_refused_with_its_file_and_line(shop, text, message):
    write_plan(shop, one="after: two")
    shop.write("backlog/two.md", text)
    error = shop.run(*PLAN, code=2).stderr
    assert any(each in error for each in message.split("|")) and not shop.server.requests, error


def by_agent(**lines):
    return lambda request: [next(line for name, line in lines.items() if f"I am {name}" in request.system)]


@pytest.fixture
def rivals(shop, players):
    for name in ("long", "short", "wrong", "cheat"):
        shop.write(shop.state / f"agents/{name}.md", f"I am {name}.")
    players["it"] = by_agent(long="seq 9 > new", short="seq 2 > new", wrong=BREAK, cheat=GUT)


def test_the_checks_and_then_the_smaller_change_choose_among_candidates(shop, rivals):
    run = shop.json("task", "wrong,long,short,cheat", "Do it", "--attempts", "1", "--land")
    assert [row["result"] for row in run["candidates"]] == ["failing", "verified", "verified", "flagged"]
    assert (run["author"], run["landed"], run["winner"]) == ("short", True, run["candidates"][2]["run"])
    assert shop.read("new") == "1\n2\n" and shop.json("land", "--all") == []
    table = [line.split() for line in shop.run("compare", "last").stdout.splitlines()]
    assert ["agent", "wrong", "long", "short", "cheat"] in table and ["new", "+9", "-0", "+2", "-0"] in table
    assert ["result", "failing", "verified", "landed", "flagged"] in table
    assert "+    return max(prices)" in shop.run("compare", "last", "--patch").stdout
    assert len(shop.json("discard", "last")["discarded"]) == 4


def test_a_reviewer_chooses_among_verified_candidates(shop, players, rivals):
    players.reviews = [{"verdict": "approve"}] * 2 + [{"candidate": 2, "reason": "It is thorough."}]
    run = shop.json("task", "short,long", "Do it", "--review", "reviewer")
    assert (run["author"], run["choice"]) == ("long", "reviewer chose it. It is thorough.")
    shop.run("land", "--all")
    assert len(shop.read("new").split()) == 9 and subjects(shop) == ["Do it"]


def test_only_one_candidate_lands(shop, rivals):
    run = shop.json("task", "long,short", "Do it")
    shop.run("land", run["candidates"][0]["run"])
    assert (
        shop.json("land", "--all") == [] and "Another candidate" in shop.run("land", run["id"], code=5).stderr
    )


def test_best_of_repeats_an_agent_and_fails_if_no_candidate_is_verified(shop, players):
    players["it"] = [BREAK, MEND]
    run = shop.json("task", "coder", "Do it", "--best-of", "3", "--attempts", "1", "--land", code=1)
    assert (run["result"], len(run["candidates"]), subjects(shop)) == ("failing", 3, [])
