import re

from hypothesis import given
from hypothesis import strategies as st

from retinue.core.limits import INLINE_RESULT_BYTES
from retinue.tools.files.artifacts import page

RUNS = st.tuples(
    st.sampled_from([b"a", "é".encode(), "😀".encode(), b"line\n", b"\xff"]), st.integers(0, 40_000)
)


@given(st.lists(RUNS, max_size=5))
def test_pages_are_small_and_add_up_to_the_whole(runs):
    content = b"".join(piece * times for piece, times in runs)
    count = int(re.search(r"Page 1 of (\d+)", page("id", content, 1))[1])
    pages = [page("f" * 64, content, number) for number in range(1, count + 1)]
    assert max(len(text.encode()) for text in pages) < INLINE_RESULT_BYTES
    assert "".join(text.partition("\n[")[0] for text in pages) == content.decode(errors="replace")


def test_the_first_page_shows_the_verdict_and_how_to_go_on(workspace):
    workspace.artifacts["a1"] = b"test passed\n" * 5000 + b"1 failed\n"
    first = workspace.call("read_artifact", id="a1", page=1.0)
    assert "test passed\n\n[... The last lines:]\ntest passed\n" in first
    assert first.endswith(
        '1 failed\n\n[Page 1 of 3. For another, call read_artifact {"id": "a1", "page": 2}.]'
    )
    assert workspace.plan("read_artifact", id="a1", page=1).effect.capabilities == ()
    assert workspace.failure("read_artifact", id="a1", page=4).message == "Artifact a1 has pages 1 to 3."
    assert workspace.failure("read_artifact", id="a2", page=1).code == "not_found"
