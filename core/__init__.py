"""The methods of the three papers, as functions on arrays."""

if __name__ != "graphtide.core":
    # numba's cache records the module's name, so a second name would corrupt it.
    raise ImportError("import this package as graphtide.core")
