"""The C sources, and the modules built from them."""
