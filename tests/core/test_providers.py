import copy
import itertools
import json
import pickle

import msgspec
import pytest

from retinue.core.ports.binding import Binding
from retinue.core.ports.readiness import Evidence, Observed, execution_blockers, readiness_blockers
from retinue.core.settings.providers import ProviderId
from retinue.drivers.registry import BUILT_IN

CONDITIONS = ("installed", "identity_verified", "transport_ready", "permission_ready", "has_route")


def test_each_reducer_passes_only_where_all_its_evidence_is_there():
    for provider, *values in itertools.product(["it", "other", None], *[[True, False, None]] * 5):
        known = dict(zip(CONDITIONS, values, strict=True))
        evidence = Evidence(provider=provider, **{name: Observed(holds) for name, holds in known.items()})
        blockers = readiness_blockers("it", evidence)
        assert (not blockers) == (provider == "it" and all(values[:4]))
        assert all(blocker.hint for blocker in blockers)
        admitted = provider == "it" and known["installed"] and known["has_route"]
        assert (not execution_blockers("it", evidence)) == bool(admitted)


@pytest.mark.parametrize("leak", [pickle.dumps, copy.deepcopy, json.dumps, msgspec.json.encode, vars])
def test_a_binding_cannot_be_written_out(leak):
    with pytest.raises(TypeError) as refusal:
        leak(Binding("claude", "the-session"))
    assert "the-session" not in str(refusal.value)


def test_a_binding_is_read_only_by_its_own_provider():
    binding = Binding("claude", "the-session")
    assert binding.reveal("claude") == "the-session"
    assert "the-session" not in f"{binding} {binding!r} {binding.hide('in /x/the-session.jsonl')}"
    with pytest.raises(PermissionError):
        binding.reveal("codex")


@pytest.mark.parametrize("name", ["", "Claude", "a b", "a/b", "é", "x" * 65, "claude\n"])
def test_a_provider_id_is_short_and_plain(name):
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert(name, ProviderId)


def test_the_registry_is_read_only():
    with pytest.raises(TypeError):
        BUILT_IN["mine"] = BUILT_IN["claude"]
