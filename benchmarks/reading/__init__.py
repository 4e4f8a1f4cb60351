"""The commands for workloads, on large federations."""
