from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retinue.core.errors import StorageError
from retinue.core.runs.events import Checkpoint, Event, ModelReplied, ModelRequested, RunCreated
from retinue.core.runs.transcript import ModelReply, ToolCall
from retinue.drivers.native.transcript import Transcript
from retinue.drivers.native.window import ContextWindow


@given(st.lists(st.lists(st.sampled_from(["", "a", "call_1", "call_2", "call_3"]), max_size=4), max_size=5))
def test_call_ids_become_unique_and_good_ones_are_kept(turns):
    transcript, ids = Transcript([], ContextWindow(0)), []
    for sent in turns:
        reply = transcript.with_unique_ids(ModelReply(calls=tuple(ToolCall(id, "read", "{}") for id in sent)))
        transcript.apply(ModelReplied(reply, None, None))
        for id, call in zip(sent, reply.calls, strict=True):
            assert call.id and call.id not in ids
            assert call.id == id or not id or id in ids
            ids.append(call.id)


@pytest.mark.parametrize(
    ("checkpoint", "code"), [(Checkpoint(2, 1), "ledger_too_new"), (Checkpoint(1, 2), "ledger_damaged")]
)
def test_a_checkpoint_that_does_not_fit_is_refused(checkpoint, code):
    facts = [RunCreated("Hi"), ModelRequested(checkpoint)]
    with pytest.raises(StorageError) as raised:
        Transcript(
            [Event("run", seq, datetime.now(UTC), fact) for seq, fact in enumerate(facts, 1)],
            ContextWindow(0),
        )
    assert raised.value.code == code
