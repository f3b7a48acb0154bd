"""Studies: grids of runs over arms, targets and seeds, and their tables."""
