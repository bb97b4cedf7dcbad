"""Tasks through the client that is generated from the server's own document."""

from tests.support.tasks import make_shop, write_plan


def test_the_generated_client_starts_a_task_and_reads_each_kind_of_report(project, served, client, models):
    make_shop(project).server.script.update(one=["touch one"], two=["touch two"])
    run = client.runs.submit_task(body=models.TaskSubmission(agent="coder", prompt="Do one"))
    served.settled(run.id, "completed")
    report = client.runs.get_run(run.id).report
    assert (type(report), report.result, report.checks[0].passed) == (models.TaskReport, "verified", True)
    write_plan(project, two="")
    report = client.runs.get_run(project.json("task", "coder", "--plan", "backlog")["id"]).report
    assert (type(report), report.done, report.tasks[0].name) == (models.PlanReport, 1, "two")
