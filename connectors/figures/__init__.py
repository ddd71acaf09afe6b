"""The answers as plotly figures, for notebooks and papers."""
