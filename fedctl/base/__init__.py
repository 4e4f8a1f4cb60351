"""What every other package builds on: errors, object references, files and progress."""
