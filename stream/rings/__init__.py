"""Rings in a stream: the stage that follows them, its stored form and its events."""
