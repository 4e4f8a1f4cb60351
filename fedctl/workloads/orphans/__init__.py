"""Objects that Karmada once sent to a member and no longer knows of, as after restoring an older backup."""
