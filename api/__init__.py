"""Tracks communities and phase changes in a stream of edge events."""
