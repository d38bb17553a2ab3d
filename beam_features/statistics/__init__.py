"""Per-feature statistics: gathered batch by batch, merged, and stored as tensorflow-metadata describes them."""
