"""`why` and `get` on large imitated fleets."""
