"""The PTransforms: thin, over the plain functions of the folders below."""
