"""Windows, watermarks, phase memory, the tracker, its events and its state. No clock and no I/O."""
