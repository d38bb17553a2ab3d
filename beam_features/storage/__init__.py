"""A data set folder: its shards, sidecars and manifest, and the commit that puts them in place."""
