"""The three papers' results, reproduced. See docs/papers.md."""
