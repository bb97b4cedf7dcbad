import pytest

from tests.support.team import widen_hook_deadline


@pytest.fixture
def team(project, team):
    widen_hook_deadline(project)
    return team
