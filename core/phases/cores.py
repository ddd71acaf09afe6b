"""Core communities, by spectral clustering of a phase's average."""

import numpy as np

from graphtide.core.arrays import Bools, Floats, Ints
from graphtide.core.dense import as_symmetric
from graphtide.core.geometry.graphs import project
from graphtide.core.phases.low_rank import NEGLIGIBLE, LowRank

OUTLIER = -1
FAINT = 0.25  # a cluster is no core if it stands out by less than this share of what the clearest do
TWINS = 0.8  # two clusters are one if the ties between them stand out by this share of what those inside do
SPARE_TWINS = 0.5  # or by this share, while there are more cohesive clusters than the rank
NESTED = 0.9  # a finer community has this share of its members in one core, and is less than this share of it
GAP = 2.0  # the ratio between the last eigenvalue of a second level and the first of the noise


def _cluster(rows: Floats, count: int) -> Ints:
    """k-means from Ward's clusters, which needs no random start."""
    from scipy.cluster.hierarchy import fcluster, ward

    if len(rows) <= count:
        return np.arange(len(rows))
    labels: Ints = fcluster(ward(rows), count, "maxclust").astype(np.int64)
    for _ in range(100):
        centres = np.array([rows[labels == label].mean(axis=0) for label in np.unique(labels)])
        before, labels = labels, ((centres**2).sum(axis=1) - 2 * rows @ centres.T).argmin(axis=1)
        if np.array_equal(before, labels):
            break
    return np.unique(labels, return_inverse=True)[1]


def _compare(graph: Floats, labels: Ints) -> tuple[Bools, Floats]:
    """Whether each cluster is cohesive, and for each two, how their mutual ties stand out next to their own."""
    sizes, apart = np.bincount(labels), ~np.eye(labels.max() + 1, dtype=bool)
    totals = project(graph, labels) - np.diag(np.bincount(labels, np.diag(graph)))
    means = totals / np.maximum(np.outer(sizes, sizes) - np.diag(sizes), 1)
    leaving, outer_pairs = (totals * apart).sum(axis=1), np.maximum(sizes * (labels.size - sizes), 1)
    contrast = np.where(sizes > 1, np.diag(means) - leaving / outer_pairs, 0)
    background = leaving.sum() / outer_pairs.sum()
    own = np.maximum.outer(np.diag(means), np.diag(means)) - background
    likeness = np.divide(means - background, own, out=np.zeros_like(means), where=apart & (own > 0))
    return contrast > FAINT * max(0, np.quantile(contrast[labels], 0.9)), likeness


def _communities(graph: Floats, rows: Floats, expected: int, among: Bools) -> Ints:
    """Make one cluster too many, join twins, call those without cohesion outliers, and number the rest by size."""
    graph, clusters = graph[np.ix_(among, among)], _cluster(rows[among], expected + 1)
    while True:
        cohesive, likeness = _compare(graph, clusters)
        if likeness.max() < (SPARE_TWINS if cohesive.sum() > expected else TWINS):
            break
        kept, joined = np.unravel_index(likeness.argmax(), likeness.shape)
        clusters = np.unique(np.where(clusters == joined, kept, clusters), return_inverse=True)[1]
    _, first_members, sizes = np.unique(clusters, return_index=True, return_counts=True)
    order = np.lexsort((first_members, -sizes, ~cohesive))
    labels = np.full(among.size, OUTLIER)
    labels[among] = np.where(cohesive, np.argsort(order), OUTLIER)[clusters]
    return labels


def core_communities(part: LowRank, adjacency: Floats | None = None) -> Ints:
    """Each node's core, numbered from the largest, or −1 for an outlier, of shape (n,).

    `part` is a phase's average L̄ above its threshold, so that its rank k is the number of communities. The rows of
    V·|λ|^½ go into k + 1 clusters, of which the spare one either gathers the outliers or rejoins its twin. That is
    judged on `adjacency`, the phase's average graph, if given: L̄ understates a small community. The paper names
    spectral clustering and leaves outliers out; this way of telling them is ours.

    >>> from graphtide.core.phases.low_rank import eigenpairs
    >>> truth = np.array([0, 0, 0, 1, 1, -1, -1])
    >>> core_communities(eigenpairs(0.2 + 0.6 * ((truth[:, None] == truth) & (truth >= 0))).above(0.5)).tolist()
    [0, 0, 0, 1, 1, -1, -1]
    """
    if part.rank < 2:
        return np.full(len(part.vectors), OUTLIER)
    graph = part.dense() if adjacency is None else as_symmetric(adjacency)
    rows = part.vectors * np.sqrt(np.abs(part.values))
    lengths = np.linalg.norm(rows, axis=1)
    return _communities(graph, rows, part.rank, lengths > 1e-3 * lengths.max())


def second_level(noise: Floats, part: LowRank, cores: Ints) -> Ints:
    """Each node's finer community within the `cores`, or −1, from a phase's average dense noise Ē (n, n) and L̄.

    Structure too faint for L stays in E. It counts if Ē, with the directions of L̄ taken out, has eigenvalues that
    stand clear of the rest and of a random matrix's. Otherwise every label is −1.

    >>> from graphtide.core.phases.low_rank import eigenpairs
    >>> coarse, fine = (np.kron(np.eye(k), np.ones((40 // k,) * 2)) for k in (2, 4))
    >>> second_level(0.1 * fine, eigenpairs(coarse).above(1), np.arange(40) // 20)[::10].tolist()
    [0, 1, 2, 3]
    """
    rest = as_symmetric(noise)
    present = np.abs(rest).max(axis=0) > 1e-6 * np.abs(rest).max()
    for _ in range(2):
        rest = (rest - part.vectors @ (part.vectors.T @ rest)).T
    values, vectors = (side[..., ::-1] for side in np.linalg.eigh(rest))
    floor = NEGLIGIBLE * np.abs(part.values).max(initial=1)
    edge = max(floor, 2 * float(np.linalg.norm(rest)) / np.sqrt(len(rest)))
    gaps = np.where(values[:-1] > edge, values[:-1] / np.maximum(values[1:], floor), 0)
    if gaps.max(initial=0) < GAP:
        return np.full(len(rest), OUTLIER)
    extra = int(gaps.argmax()) + 1
    finer = _communities((rest + rest.T) / 2, np.hstack([part.vectors, vectors[:, :extra]]), part.rank + extra, present)
    labels = np.full(len(rest), OUTLIER)
    for label in range(finer.max() + 1):
        members = finer == label
        parent = cores == np.bincount(cores[members] + 1).argmax() - 1
        shared = np.count_nonzero(members & parent)
        if NESTED * members.sum() <= shared < NESTED * parent.sum():
            labels[members & parent] = labels.max() + 1
    return labels
