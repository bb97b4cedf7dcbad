import pytest
from hypothesis import given
from hypothesis import strategies as st

from retinue.core.permissions.effects import Capability, Effect
from retinue.core.permissions.policy import DEFAULT_POLICY, Decision, Policy, PolicySettings, strictest
from retinue.core.permissions.rules import parse_rule, suggest_rule


def command(*argv):
    return Effect("exec", "", (Capability.EXEC,), argv=argv)


def writing(path, caution=None):
    return Effect("write", "", (Capability.WRITE,), path, caution=caution)


words = st.text("ab .*?~'\"#\\[\n-", min_size=1, max_size=4)
paths = st.lists(words.filter(lambda word: word.strip(".")), min_size=1, max_size=3).map("/".join)
effects = st.one_of(
    st.lists(words | st.sampled_from(["git", "sh", "run", "..."]), min_size=1, max_size=4).map(
        lambda argv: command(*argv)
    ),
    st.builds(writing, paths, st.sampled_from([None, "secret"])),
    st.sets(st.sampled_from(Capability)).map(lambda needs: Effect("mail", "", tuple(needs))),
)
rules = st.lists(
    st.sampled_from(["exec git ...", "exec ...", "write a/", "write **", "tool mail"]), max_size=2
).map(tuple)
layers = st.builds(
    PolicySettings,
    **dict.fromkeys(map(str, Capability), st.none() | st.sampled_from(Decision)),
    allow=rules,
    deny=rules,
)


@given(layers, layers, effects)
def test_a_further_layer_never_widens(user, layer, effect):
    policy = Policy.of_user(user)
    narrowed = policy.narrowed(layer).decide(effect)
    assert strictest([policy.decide(effect), narrowed]) == narrowed


@given(layers, layers, effects)
def test_a_policy_within_a_ceiling_decides_as_the_stricter_of_the_two(asker, worker, effect):
    own, ceiling = Policy.of_user(asker), Policy.of_user(worker)
    assert own.within(ceiling).decide(effect) == strictest([own.decide(effect), ceiling.decide(effect)])


@given(layers, rules, effects)
def test_nothing_lifts_a_denial(user, granted, effect):
    policy = Policy.of_user(user)
    lifted = policy.lifted(Capability).granting(granted)
    assert (lifted.decide(effect) is Decision.DENY) == (policy.decide(effect) is Decision.DENY)


@given(effects)
def test_an_offered_rule_survives_as_text_and_covers_its_call(effect):
    if rule := suggest_rule(effect):
        assert parse_rule(str(rule)) == rule
        assert DEFAULT_POLICY.granting([str(rule)]).decide(effect) is Decision.ALLOW


@pytest.mark.parametrize(
    ("rule", "effect", "allows", "denies"),
    [
        ("exec pytest ...", command("pytest"), True, True),
        ("exec pytest ...", command("pytest", "-q"), True, True),
        ("exec pytest ...", command("./pytest", "-q"), False, True),
        ("exec pytest ...", command("pytest2"), False, False),
        ("exec git push", command("/usr/bin/git", "push", "--force"), False, True),
        ("exec go test ./...", command("go", "test", "./...", "-exec", "rm"), False, True),
        ("write tests/", writing("tests/unit/a.py"), True, True),
        ("write ./tests", writing("tests/a.py"), True, True),
        ("write tests/", writing("tests2/a.py"), False, False),
        ("write tests/", writing("src/Tests/a.py"), False, True),
        ("write *.md", writing("README.md"), True, True),
        ("write *.md", writing("docs/a.md"), False, True),
        ("write **/*.md", writing("docs/a.md"), True, True),
        ("write src/", writing("src/.env", "secret"), False, True),
        ("write src/.env", writing("src/.env", "secret"), True, True),
        ("write " + "**?" * 40 + "Z", writing("a" * 200), False, False),
        ("read .", writing("a"), False, False),
    ],
)
def test_allow_rules_are_read_strictly_and_deny_rules_generously(rule, effect, allows, denies):
    assert (DEFAULT_POLICY.granting([rule]).decide(effect) is Decision.ALLOW) == allows
    assert (DEFAULT_POLICY.narrowed(PolicySettings(deny=(rule,))).decide(effect) is Decision.DENY) == denies


@pytest.mark.parametrize(
    ("argv", "rule"),
    [
        ("pytest -q tests", "exec pytest ..."),
        ("git status -s", "exec git status ..."),
        ("git -C . push", "exec git -C . push"),
        ("python3 -m pytest -x", "exec python3 -m pytest ..."),
        ("/bin/bash -c ls", "exec /bin/bash -c ls"),
        ("uv run pytest", "exec uv run pytest"),
    ],
)
def test_an_offered_rule_does_not_open_up_a_launcher(argv, rule):
    assert str(suggest_rule(command(*argv.split()))) == rule
