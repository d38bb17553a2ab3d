"""Seeing a data set: its profile, its drift from another, and a page that shows both."""
