"""Bytes to arrays: the parse and decode functions."""
