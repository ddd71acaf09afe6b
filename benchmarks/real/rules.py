"""The engine with one rule taken out."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np

from graphtide.core.changes import detection, history
from graphtide.core.communities import refinement, restart, survey
from graphtide.core.communities.rank import Cuts
from graphtide.stream.model import fitting, step


def _no_cuts(network: Any, labels: Any, model: Any, *rest: Any) -> Cuts:
    return Cuts(np.zeros_like(model.size), np.zeros(labels.size, np.bool_))


def _without(module: Any, **replacements: Any) -> Callable[[], AbstractContextManager[Any]]:
    return partial(patch.multiple, module, **replacements)


def _nothing(*_: Any) -> None:
    return None


RULES = {
    "The rank of each community": _without(survey, find_cuts=_no_cuts),
    "Dated merges, splits and births": _without(detection, _merges=_nothing, _splits=_nothing, _births=_nothing),
    "Dated moves": _without(detection, _moves=_nothing),
    "Endings by silence": _without(step, _with_endings=lambda found, *_: found),
    "Forgetting the departed": _without(step, GONE=np.inf),
    "Learned settings": _without(fitting, _select=lambda model, *_: model.selection),
    "New starts": _without(fitting, _restart=lambda fitted, _: fitted),
    "Their veto on merges": _without(restart, _wrongly_merged=lambda *_: np.empty(0, np.int32)),
    "Recurrence": _without(fitting, _recur=lambda _, __, fitted, onsets, *rest: (fitted, onsets)),
    "The fringe": _without(fitting, with_fringe=lambda fitted: fitted.labels),
    "Twice the cost for undated cuts": _without(refinement, UNDATED=1.0),
    "Damping of hubs": _without(history, HUB=np.inf),
}
