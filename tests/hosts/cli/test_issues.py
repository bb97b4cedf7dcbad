from retinue.codegen.document.issues import Issue
from retinue.hosts.cli.issues import tell_issues


def test_issues_are_grouped_by_kind_with_causes_first_and_readings_summed_up(capsys):
    tell_issues(
        [
            Issue("error", "/paths/a", "Left out, because it needs /components/z, which is broken."),
            Issue("error", "/components/z", "Cannot resolve '#/x'."),
            *(Issue("warning", f"/paths/{n}", f"The key 'k{n}' appears twice.") for n in range(4)),
            *(Issue("warning", f"/components/{n}", "`pattern` is not enforced.") for n in range(9)),
            *(Issue("info", f"/components/{n}", "`nullable` is honoured.") for n in range(100)),
            Issue("info", "/components/u", "A value may fit several members."),
            *(Issue("info", f"/webhooks/{n}", "fetch: A webhook is not called.") for n in range(2)),
        ]
    )
    *lines, advice = capsys.readouterr().err.splitlines()
    assert lines == [
        "error: /components/z: Cannot resolve '#/x'.",
        "error: /paths/a: Left out, because it needs /components/z, which is broken.",
        "warning: 9 places: `pattern` is not enforced.",
        *(f"    /components/{n}" for n in range(3)),
        "    and 6 more, which --json lists",
        *(f"warning: /paths/{n}: The key 'k{n}' appears twice." for n in range(3)),
        "    and 1 more of this kind, which --json lists",
        "info: /webhooks/0 and 1 more: fetch: A webhook is not called.",
        "info: 101 notes on how the schema was read, which --json lists, such as: `nullable` is honoured.",
    ]
    assert "--overlay" in advice


def test_an_overlay_is_not_advised_for_graphql_or_for_a_generators_failure(capsys):
    tell_issues([Issue("warning", "/Pet/name", "Twice."), Issue("error", "/paths/a", "mine: KeyError: 'x'")])
    assert "overlay" not in capsys.readouterr().err
