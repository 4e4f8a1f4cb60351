"""fedctl against karmadactl, on the same work and fresh clusters."""
