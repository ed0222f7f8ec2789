"""Users' own programs: traced from Python or assembled from text."""
