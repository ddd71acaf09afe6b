"""Core communities and phase changes by thresholded rank (Bao and Michailidis)."""
