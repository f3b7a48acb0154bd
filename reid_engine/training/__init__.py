"""Training: recipes, the one loop, run folders, resuming and background jobs."""
