"""`fedctl get` and `fedctl logs`: the same request to the control plane and to many members at once."""
