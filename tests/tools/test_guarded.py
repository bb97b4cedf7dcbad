import math
from functools import lru_cache

import pytest

from retinue.core.permissions.policy import DEFAULT_POLICY, PolicySettings
from retinue.tools import limits
from retinue.tools.exec import guarded


@pytest.mark.parametrize("folders", [4, 5])
def test_a_folder_too_many_does_not_cost_the_other_listings(tmp_path, monkeypatch, folders):
    listings = lru_cache(4)(guarded._list.__wrapped__)
    monkeypatch.setattr(guarded, "_list", listings)
    monkeypatch.setattr(limits, "REMEMBERED_FOLDERS", 4)
    monkeypatch.setattr(limits, "SETTLED_SECONDS", -math.inf)
    keys = {tmp_path / str(number) / "a.key" for number in range(1, folders)}
    for key in keys:
        key.parent.mkdir()
        key.touch()
    policy = DEFAULT_POLICY.narrowed(PolicySettings(deny=("read **/*.key",)))
    for _ in range(2):
        assert guarded.find_guarded(tmp_path, policy).hidden == set(map(str, keys))
    assert listings.cache_info().hits == 4
