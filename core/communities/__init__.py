"""One degree-corrected block model, and the ways to improve a partition under it."""
