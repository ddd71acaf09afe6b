"""The words for adding and removing a lasting tie."""

import re
from functools import lru_cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from graphtide.connectors.reading.names import as_text
from graphtide.core.errors import InputError
from graphtide.stream.batch import ADD, INTERACTION, REMOVE, SCHEMA

BAD_OP = 2


def _words(adds: str, removes: str) -> dict[str, int]:
    return dict.fromkeys(adds.split(), ADD) | dict.fromkeys(removes.split(), REMOVE)


_CERTAIN = _words("add added", "remove removed")
_USUAL = _CERTAIN | _words(
    "insert inserted create created connect connected follow followed",
    "delete deleted del rm disconnect disconnected unfollow unfollowed",
)
# Under any header but `op`, these are as likely to be votes, signs or kinds of tie.
_TERSE = _words("+ 1 +1 up on start open link friend join", "- -1 down off end close unlink unfriend leave drop")
_PLAIN = dict.fromkeys(["", "0", "interaction", "unspecified"], INTERACTION)
_VOCABULARIES = {
    "op": _USUAL | _TERSE | _PLAIN,
    "change": _words("c r u", "d"),
    "action": _USUAL,
    "record": _CERTAIN,  # one record cannot show whether `create` starts a tie or is something people do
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


def read_actions(column: pl.Series, holds: str | None) -> NDArray[np.int8]:
    """Of a column such as `action`, by what its table has shown it to hold."""
    if holds == "ops":
        return read_ops(column, "op")
    ops = read_ops(column, "action" if holds else "record")
    return np.where(ops == BAD_OP, INTERACTION, ops).astype(np.int8)


def settle_actions(sample: pl.Series) -> str:
    """Whether a column such as `action` holds "ops", ops "among others", or "other words"."""
    ops = read_ops(sample := as_text(sample).drop_nulls(), "action")
    if (ops == ADD).any() and (ops != BAD_OP).mean() > 0.9:
        return "ops"
    if (ops == ADD).any() and (ops == REMOVE).any():
        return "among others"
    words = set(map(_word, sample.unique()))
    if len(words) == 2 and any(word.isalpha() and _VOCABULARIES["op"].get(word) == REMOVE for word in words):
        known = words <= _VOCABULARIES["op"].keys()
        way = f"add --columns op={sample.name}" if known else "write add and remove for its two words"
        raise InputError(f"{sample.name!r} may say when ties begin and end: {way}, or ignore it with --columns op=-")
    return "other words"
