"""Mergeable statistics that transformers share."""
