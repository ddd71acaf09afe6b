"""Whether a few changes among many lasting ties call for a step, which goes through all of them.

As in Dynamic Frontier Louvain (Sahu 2024), only a tie that is lost inside a community, or gained outside it, can speak
against a node's place. While no node has many of those, changes wait until they have paid for a step.
"""

import numpy as np

from graphtide.core.graph import NOWHERE
from graphtide.core.pairs import directed_ends
from graphtide.stream.lasting import LastingTies
from graphtide.stream.model.state import Model

TIES_PER_CHANGE, TIES_PER_WINDOW = 64, 5000  # of a step, that each pays for
LEAST_AGAINST, SHARE_AGAINST = 3, 1 / 3  # of a node's ties, which bring a step forward
FOLLOW_UP = 2  # windows after such a step that are steps too, since a change may need them to be told


def is_paid_for(model: Model, lasting: LastingTies, window: int) -> bool:
    store = model.store
    if not store.segments:
        return True
    changes, windows = lasting.changes.keys.size + store.pool.pairs.size, window - store.segments[0].first_window
    return TIES_PER_CHANGE * changes + TIES_PER_WINDOW * windows >= lasting.size


def is_contradicted(model: Model, lasting: LastingTies) -> bool:
    (keys, weights), membership = lasting.changes, model.membership
    has_grown = weights > lasting.settled.weights_of(keys)
    if (dealt := model.store.pool.pairs.total().keys).size:
        keys, has_grown = np.append(keys, dealt), np.append(has_grown, np.ones(dealt.size, np.bool_))
    ends = np.stack(directed_ends(keys))
    one, other = membership.labels[ends]
    nodes, against = np.unique(ends[:, has_grown != ((one == other) & (one != NOWHERE))], return_counts=True)
    degrees = membership.shares[nodes] * 2 * lasting.settled.keys.size
    return bool((against >= np.maximum(LEAST_AGAINST, SHARE_AGAINST * degrees)).any())
