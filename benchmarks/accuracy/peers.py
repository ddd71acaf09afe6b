"""What people assemble today: Leiden on recent windows with Jaccard matching, and a spectral change detector."""

import itertools
import random
from collections import Counter, defaultdict, deque
from collections.abc import Sequence

import igraph
import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.linalg import eigsh

from benchmarks.accuracy.score import PHASE, TRANSITIONS, Belief, Claim, Contender
from graphtide.core.arrays import Floats, Ints
from graphtide.core.generators.planted import Step

LOOK_BACKS = (1, 3, 8)
LEAST_JACCARD = 0.3
MIN_SIZE = 5  # as for graphtide
DEAD_KEPT = 50

EIGENVALUES = 20
CONTEXTS = (5, 10)  # LAD's short and long windows
ALARM_LEVELS = (3, 10, 30)  # times the median score so far


def contenders(seeds: Sequence[int]) -> list[Contender]:
    spectra = [Spectrum(normalised=False), Spectrum(normalised=True)]
    detectors = [LaplacianDetector(spectrum, level) for spectrum in spectra for level in ALARM_LEVELS]
    return [*(MatchedLeiden(look_back, seeds) for look_back in LOOK_BACKS), *detectors]


class Snapshots:
    """The sum of the last windows' interactions, or the lasting ties as they stand."""

    def __init__(self, look_back: int) -> None:
        self.windows: deque[pl.DataFrame] = deque(maxlen=look_back)

    def add(self, step: Step) -> tuple[Ints, sparse.csr_array]:
        """The nodes that have ties, and the upper triangle of weights among them."""
        ends = {"low": np.minimum(step.source, step.target), "high": np.maximum(step.source, step.target)}
        # The logarithm keeps wild weights from swamping a peer.
        edges = pl.DataFrame(ends | {"weight": step.op if step.op.any() else np.log1p(step.weight)})
        if step.op.any() and self.windows:
            edges = pl.concat([self.windows.pop(), edges]).group_by("low", "high").sum().filter(pl.col("weight") > 0)
        self.windows.append(edges)
        pairs = pl.concat(self.windows)
        nodes, places = np.unique(pairs.select("low", "high").to_numpy().T, return_inverse=True)
        return nodes, sparse.csr_array((pairs["weight"].to_numpy().astype(float), tuple(places)), (len(nodes),) * 2)


class MatchedLeiden:
    """Leiden for modularity, with each community matched to the last known members of earlier ones."""

    judges: tuple[str, ...] = TRANSITIONS

    def __init__(self, look_back: int, seeds: Sequence[int]) -> None:
        self.name, self.seeds, self.snapshots = f"Leiden {look_back}", seeds, Snapshots(look_back)
        self.living: dict[str, set[int]] = {}
        self.dead: dict[str, set[int]] = {}
        self.ids = map(str, itertools.count())

    def see(self, step: Step) -> Belief:
        nodes, weights = self.snapshots.add(step)
        ties = weights.tocoo()
        igraph.set_random_number_generator(random.Random(step.window))
        clusters = igraph.Graph(len(nodes), np.stack(ties.coords, axis=1)).community_leiden("modularity", ties.data)
        claims = self._match([set(nodes[cluster].tolist()) for cluster in clusters if len(cluster) >= MIN_SIZE])
        around = {f"seed:{seed}": group for group in self.living.values() for seed in self.seeds if seed in group}
        groups = self.living | around
        table = {"node": [list(group) for group in groups.values()], "community": list(groups)}
        members = pl.DataFrame(table, {"node": pl.List(pl.Int64), "community": pl.String}).explode("node")
        return Belief(members, claims)

    def _match(self, groups: list[set[int]]) -> list[Claim]:
        heirs: dict[str, list[str]] = defaultdict(list)
        living: dict[str, set[int]] = {}
        claims = []
        homes = {node: name for name, group in self.living.items() for node in group}
        for group in sorted(groups, key=len, reverse=True):
            met = Counter(homes[node] for node in group if node in homes)
            parents = [name for name, _ in met.most_common() if _alike(group, self.living[name])]
            revived = [] if parents else [name for name, past in self.dead.items() if _alike(group, past)]
            name = next((name for name in parents + revived if name not in living), None) or next(self.ids)
            living[name] = group
            self.dead.pop(name, None)
            for parent in parents:
                heirs[parent].append(name)
            if len(parents) > 1:
                claims.append(Claim("merge", (name, *parents)))
            elif not parents:
                claims.append(Claim("resurgence" if revived else "birth", (name,)))
        for name, group in self.living.items():
            if len(heirs[name]) > 1:
                claims.append(Claim("split", (name, *heirs[name])))
            elif not heirs[name]:
                claims.append(Claim("death", (name,)))
                self.dead[name] = group
        self.living, self.dead = living, dict(list(self.dead.items())[-DEAD_KEPT:])
        return claims


def _alike(one: set[int], other: set[int]) -> bool:
    shared = len(one & other)
    return shared >= LEAST_JACCARD * (len(one) + len(other) - shared)


class Spectrum:
    """LAD's score (Huang, Hitti, Rabusseau and Rabbany, 2020): how far a window's spectrum is from the recent ones.

    Its signature is the Laplacian's largest eigenvalues. Those mostly follow the degrees, so we also try the
    normalised adjacency's, which follow the communities.
    """

    def __init__(self, *, normalised: bool) -> None:
        self.normalised, self.snapshots = normalised, Snapshots(1)
        self.signatures: deque[Floats] = deque(maxlen=max(CONTEXTS))
        self.scores: dict[int, float] = {}

    def score(self, step: Step) -> list[float]:
        """All scores so far. Detectors share one spectrum, and only the first pays for it."""
        if step.window not in self.scores:
            signature, past = self._signature(self.snapshots.add(step)[1]), list(self.signatures)
            if past:
                typical = [np.linalg.svd(np.array(past[-length:]), full_matrices=False)[2][0] for length in CONTEXTS]
                self.scores[step.window] = max(1 - abs(signature @ usual) for usual in typical)
            else:
                self.scores[step.window] = 0.0
            self.signatures.append(signature)
        return list(self.scores.values())

    def _signature(self, upper: sparse.csr_array) -> Floats:
        adjacency = upper + upper.T
        degrees = adjacency.sum(axis=0)
        scale = sparse.diags_array(1 / np.sqrt(degrees + degrees.mean()))
        matrix = scale @ adjacency @ scale if self.normalised else sparse.diags_array(degrees) - adjacency
        if len(degrees) > 10 * EIGENVALUES:
            start = np.random.default_rng(0).random(len(degrees))
            values = eigsh(matrix, EIGENVALUES, which="LA", v0=start, tol=1e-4, return_eigenvectors=False)
        else:
            values = np.linalg.eigvalsh(matrix.toarray())
        largest = np.sort(np.concatenate([values, np.zeros(EIGENVALUES)]))[-EIGENVALUES:]
        return np.asarray(largest / np.linalg.norm(largest))


class LaplacianDetector:
    """Reports a jump in LAD's score. LAD ranks a finished series, so the online threshold is ours."""

    judges: tuple[str, ...] = (PHASE,)

    def __init__(self, spectrum: Spectrum, level: float) -> None:
        self.name = f"LAD{' normalised' if spectrum.normalised else ''} {level}"
        self.spectrum, self.level = spectrum, level

    def see(self, step: Step) -> Belief:
        *past, score = self.spectrum.score(step)
        alarmed = len(past) > 1 and score - past[-1] > self.level * np.median(past[1:])
        return Belief(None, [Claim(PHASE, changed_at=step.window)] if alarmed else [])
