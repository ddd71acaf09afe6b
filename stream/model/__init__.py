"""What the engine knows about one graph, one concern to a module."""
