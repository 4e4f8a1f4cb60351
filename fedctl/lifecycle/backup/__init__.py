"""Backups: writing one, its format and its encryption."""

from fedctl.lifecycle.backup.create import back_up, check_target, in_passing, safety_path, source_pod

__all__ = ["back_up", "check_target", "in_passing", "safety_path", "source_pod"]
