"""Questions about one graph. The API, `graphtide show`, Python and both pages give these same answers."""
