"""The words for adding and removing a lasting tie."""

import re
from functools import lru_cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from graphtide.connectors.reading.names import as_text
from graphtide.stream.batch import ADD, INTERACTION, REMOVE, SCHEMA

BAD_OP = 2

_CERTAIN = {"add": ADD, "added": ADD, "remove": REMOVE, "removed": REMOVE}
_ADDS = "insert inserted create created connect connected link linked follow followed up on start open +"
_REMOVES = "delete deleted del rm drop disconnect disconnected unlink unlinked unfollow unfollowed down off end close -"
_WORDS = _CERTAIN | dict.fromkeys(_ADDS.split(), ADD) | dict.fromkeys(_REMOVES.split(), REMOVE)
_PLAIN = dict.fromkeys(["", "0", "interaction", "unspecified"], INTERACTION)
_VOCABULARIES = {
    "op": _WORDS | _PLAIN | {"1": ADD, "+1": ADD, "-1": REMOVE},
    "change": {"c": ADD, "r": ADD, "u": ADD, "d": REMOVE},
    "action": _WORDS,
    "unsettled action": _CERTAIN,  # one record cannot show whether `create` starts a tie or is something people do
}


@lru_cache(maxsize=4096)
def _word(text: str) -> str:
    """`add` of `ADD_EDGE`, `edgeAdded` and `OP_ADD`."""
    return re.sub(
        r"^(edge|tie)?[ _.-]?((op|operation|action|type)_)?(?=[a-z])|[ _-]?(edge|tie)$", "", text.strip().lower()
    )


def read_ops(column: pl.Series, vocabulary: str) -> NDArray[np.int8]:
    """BAD_OP marks a word that the vocabulary lacks."""
    if column.dtype == SCHEMA["op"] and vocabulary == "op":
        codes = column.fill_null(INTERACTION).to_numpy()
        return np.where(np.abs(codes) <= 1, codes, BAD_OP).astype(np.int8)
    texts = (column.cast(pl.String) if column.dtype == pl.Boolean else as_text(column)).fill_null("")
    ops = {text: _VOCABULARIES[vocabulary].get(_word(text), BAD_OP) for text in texts.unique()}
    return texts.replace_strict(ops, return_dtype=pl.Int8).to_numpy()


def read_actions(column: pl.Series, settled: bool) -> NDArray[np.int8]:
    """Of a column such as `action`, in which any other word is an interaction."""
    ops = read_ops(column, "action" if settled else "unsettled action")
    return np.where(ops == BAD_OP, INTERACTION, ops).astype(np.int8)


def are_ops(sample: pl.Series) -> bool:
    """Whether a column such as `action` holds nothing but such words, or those of both adding and removing."""
    ops = set(read_ops(sample.drop_nulls(), "action").tolist())
    return ops >= {ADD, REMOVE} or ops == {ADD}
