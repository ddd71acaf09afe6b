"""Rings: small groups that deal with each other far more than their own past explains."""
