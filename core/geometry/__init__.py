"""Graphs as points on a Riemannian manifold (Bakker, Halappanavar and Visweswara Sathanur)."""
