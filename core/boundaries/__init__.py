"""Community boundaries that evolve by curvature and gradient (Rigi, Moser, Farhangi and Lui)."""
