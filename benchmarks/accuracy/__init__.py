"""How often the tracker is right on streams with known truth, beside its peers: `python -m benchmarks.accuracy`."""
