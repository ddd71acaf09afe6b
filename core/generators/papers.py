"""The papers' series by name, each a function of a random seed."""

from collections.abc import Callable

from graphtide.core.generators import block_models as models
from graphtide.core.generators.kuramoto import merging_oscillators, nested_oscillators
from graphtide.core.generators.series import Series

MODELS: dict[str, Callable[[int], Series]] = {
    "factor": lambda seed: models.factor_model(models.short_plan(), 30, seed),
    "factor-long": lambda seed: models.factor_model(models.long_plan(), 200, seed),
    "sbm": lambda seed: models.block_model(models.short_plan(), 30, seed),
    "weighted-sbm": lambda seed: models.weighted_block_model(models.short_plan(), 30, seed),
    "weighted-split": lambda seed: models.weighted_block_model(models.split_plan(), 40, seed, spread=0.7),
    "kuramoto": merging_oscillators,
    "kuramoto-nested": nested_oscillators,
    "merge-split": models.merge_and_split,
}
