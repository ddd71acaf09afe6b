"""Core communities and phase changes by thresholded rank.

Source: Bao and Michailidis, "Core community structure recovery and phase transition detection in temporally evolving
networks". Equation numbers in this package are that paper's. Its methods are for dense graphs, such as similarities.

`analysis.analyze` runs the whole procedure: `tuning` chooses α, `decomposition` splits each snapshot, `scan` finds
the changes, `cores` clusters each phase, and `polarization` describes the result.
"""
