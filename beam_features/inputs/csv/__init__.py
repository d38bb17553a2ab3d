"""CSV and TSV, as their owners saved them."""

from beam_features.inputs.csv.reader import CsvReader

__all__ = ["CsvReader"]
