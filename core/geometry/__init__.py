"""Graphs as points on a Riemannian manifold.

Source: Bakker, Halappanavar and Visweswara Sathanur, "Dynamic graphs, community detection, and Riemannian geometry".
Equation numbers in this package are that paper's.

`graphs` turns an adjacency matrix into a point and back. `affine_invariant`, `log_euclidean` and `linear` each offer
`distance`, `geodesic`, `mean` and `regress` on points. `series` joins the two, `bounds` bounds the error, and
`spectral` and `measures` read communities off the results.
"""
