"""Putting what members run under Karmada as it is, and giving it back."""
