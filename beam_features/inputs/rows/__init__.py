"""Batches of rows, whatever they came from, and the rows that are set aside."""

from beam_features.inputs.rows.bad_row import BadRow
from beam_features.inputs.rows.columns import ColumnRows
from beam_features.inputs.rows.contract import Origin, Rows
from beam_features.inputs.rows.cutting import rows_of
from beam_features.inputs.rows.records import RecordRows

__all__ = ["BadRow", "ColumnRows", "Origin", "RecordRows", "Rows", "rows_of"]
