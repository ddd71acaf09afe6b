"""Rings planted in real streams, laundering in AMLSim, and the ranking around known bad accounts."""
