"""Carrying images between registries and archives. skopeo speaks to the registries."""
