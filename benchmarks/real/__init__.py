"""Accuracy on labelled real streams."""
