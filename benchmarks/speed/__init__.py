"""The speed of graphtide beside its peers. README.md states the method."""
