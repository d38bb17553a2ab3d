"""Records on disk: Example, TFRecord, RecordIO and compression."""

import lazy_loader

__getattr__, _, _ = lazy_loader.attach(
    __name__, submodules=["recordio", "tfrecord"]
)  # For bf.recordio and bf.tfrecord.
