"""Small graphs as dense matrices, against which the sparse kernels are held."""

import numpy as np
from hypothesis import strategies as st

from graphtide.core.communities.network import Network
from graphtide.core.edges import EdgeList
from graphtide.core.graph import NOWHERE


def edges_of(matrix):
    lows, highs = np.nonzero(np.triu(matrix))
    return EdgeList(lows.astype(np.uint32), highs.astype(np.uint32), matrix[lows, highs].astype(np.float32))


def network_of(matrix):
    return Network.of(edges_of(matrix), len(matrix))


def dense(edges, size):
    """It fails unless each tie comes once, with its lower end first."""
    matrix = np.zeros((size, size))
    matrix[edges.lows, edges.highs] = edges.weights
    assert np.count_nonzero(np.triu(matrix, 1)) == edges.weights.size
    return matrix + matrix.T


def indicator(labels, count):
    """One row a node and one column a label."""
    return (labels[:, None] == np.arange(count)).astype(float)


def random_matrix(random, size, density, heaviest=3):
    upper = np.triu((random.random((size, size)) < density) * random.integers(1, heaviest + 1, (size, size)), 1)
    return (upper + upper.T).astype(float)


def blocks(sizes, inside, between, seed=0):
    """A stochastic block model's matrix and labels."""
    labels = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    density = np.where(labels[:, None] == labels, inside, between)
    return random_matrix(np.random.default_rng(seed), labels.size, density, heaviest=1), labels


chances = st.integers(0, 2**32).map(np.random.default_rng)
densities = st.sampled_from([0.3, 0, 0.05, 0.15, 1])


@st.composite
def labelled_graphs(draw):
    """A matrix, labels that may leave nodes out and groups empty, and the number of groups."""
    random, size, count = draw(chances), draw(st.integers(1, 30)), draw(st.integers(1, 5))
    return random_matrix(random, size, draw(densities)), random.integers(NOWHERE, count, size, np.int32), count
