"""Member clusters: how they come, stay and leave."""
