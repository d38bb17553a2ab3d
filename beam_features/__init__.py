"""Feature engineering on Apache Beam: raw rows to TFRecords and back, without TensorFlow or a JVM.

`__init__.pyi` lists the public names. Each is loaded when it is first used, so this import is
instant, and only the PTransforms load Beam.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
