"""Whether ten times the members, or ten times the data, costs at most ten times as much."""
