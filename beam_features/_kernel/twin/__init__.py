"""Pure-Python versions of the C modules, with the same results."""
