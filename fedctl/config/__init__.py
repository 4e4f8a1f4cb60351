"""The settings, their validation and the tables that they refer to. No side effects."""
