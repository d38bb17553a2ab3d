"""Specs, fitted specs and the settings file."""
