"""What several test modules share, on top of the lab."""
