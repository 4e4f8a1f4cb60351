"""What Karmada's scheduler would decide, worked out from the same objects. The scheduler itself names no member."""
