"""Graph series and streams whose communities and changes are known."""
