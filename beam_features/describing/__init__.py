"""The raw columns of an input: their mergeable summary, their description for people, and their drift."""
