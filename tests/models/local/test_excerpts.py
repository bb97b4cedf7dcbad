import re

from hypothesis import given
from hypothesis import strategies as st

from retinue.models.local.excerpts import excerpt

texts = st.lists(st.sampled_from(["price ", "weight ", "x", "\n"]), max_size=200).map("".join)


@given(texts, st.integers(1, 300))
def test_an_excerpt_fits_its_limit_and_counts_all_that_it_leaves_out(text, limit):
    shown = excerpt(text, limit, "What is the price?", {})
    gap = r"(?:^|\n)\[([\d,]+) characters are left out[^]]*\]\n"
    kept = re.sub(gap, "", shown)
    assert len(kept) <= limit
    assert len(kept) + sum(int(count.replace(",", "")) for count in re.findall(gap, shown)) == len(text)
