"""The ring stage's state as a checkpoint holds it. A change to these fields needs a new format."""

import msgspec
import numpy as np


class StoredRing(msgspec.Struct):
    number: int
    slots: np.ndarray
    shape: int
    first: int
    odds: float
    gain: float
    score: float
    observed: int
    expected: float
    fitted_in: int
    found_in: int
    started_at: int
    reported_score: float


class StoredRings(msgspec.Struct):
    step: int
    starts: np.ndarray
    sizes: np.ndarray
    last_seen: np.ndarray
    ties: np.ndarray
    activity: np.ndarray
    habits: np.ndarray
    marks: np.ndarray
    steps: float
    entries: np.ndarray
    pool: tuple[np.ndarray, np.ndarray, np.ndarray]
    pool_start: int
    pool_due: int
    rings: list[StoredRing]
    found: int
