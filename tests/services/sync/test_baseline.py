from retinue.core.permissions.policy import DEFAULT_POLICY
from retinue.services.sync.generated.refresh import accept_baselines, refresh
from retinue.services.sync.reporting.report import ChangedFile
from tests.support import pets


def test_a_change_that_generate_took_in_first_is_reported_until_it_is_settled(project):
    pets.rename_a_field(project)
    project.run("generate")
    (report,) = refresh(project.root, project.environ, DEFAULT_POLICY)
    assert [one.sentence for one in report.changes] == ["Pet.name: renamed to title"]
    assert report.files == (ChangedFile("api/models/pet.py", "changed"),)
    assert [(one.path, one.line) for one in report.uses] == [("app.py", 5)]
    accept_baselines(project.root, project.environ)
    assert not refresh(project.root, project.environ, DEFAULT_POLICY)[0].changed
