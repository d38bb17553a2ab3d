"""`python -m beam_features.cli`, for where the `beam-features` script is not on the path."""

from beam_features.cli import main

main()
