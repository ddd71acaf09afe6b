"""The dictionary of names, against Python's own."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphtide.core.graph import NOWHERE
from graphtide.stream.lexicon import Lexicon, longest
from support.scenes import examples

# Few letters, so that names repeat and differ in one byte, around the 12 bytes that a view holds in place.
near_misses = st.builds(
    lambda size, at, letter: "a" * at + letter + "a" * size, *[st.integers(0, 20)] * 2, st.text("b\0é", max_size=1)
)
names = st.one_of(near_misses, st.text(max_size=40))


@st.composite
def columns(draw):
    """In several chunks, each a slice of a longer one."""
    column = pl.Series(dtype=pl.String)
    for texts in draw(st.lists(st.lists(names, max_size=30), max_size=3)):
        column.append(pl.Series(texts, dtype=pl.String)[draw(st.integers(0, 3)) :])
    return column


@examples(100)
@given(st.lists(columns(), max_size=4), columns())
def test_any_strings_are_numbered_in_order_of_first_sight(batches, asked):
    lexicon, expected = Lexicon(), {}
    for column in batches:
        texts, known = column.to_list(), len(expected)
        codes, firsts = lexicon.learn(column)
        assert codes.tolist() == [expected.setdefault(text, len(expected)) for text in texts]
        assert firsts.tolist() == [texts.index(text) for text in list(expected)[known:]]
    assert lexicon.find(asked).tolist() == [expected.get(text, NOWHERE) for text in asked]
    assert len(lexicon) == len(expected)
    assert longest(asked) == max([12, *(len(text.encode()) for text in asked)])


@pytest.mark.parametrize("prefix", ["", "account/2026/", "x" * 5000])
def test_codes_outlast_growth_and_the_column_that_brought_them(prefix):
    texts, lexicon = [f"{prefix}{number}" for number in range(5000)], Lexicon()
    assert lexicon.learn(pl.Series(texts * 2))[0].tolist() == [*range(5000)] * 2
    assert lexicon.find(pl.Series(texts[::-1])).tolist() == [*range(5000)][::-1]


def test_a_column_of_another_type_is_not_read():
    with pytest.raises(TypeError, match="Int64"):
        Lexicon().learn(pl.Series([1, 2]))
