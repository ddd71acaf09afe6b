"""Change in a sparse stream: what is remembered, when it shifted, and the thresholded rank of the shift."""
