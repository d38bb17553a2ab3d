"""Feature engineering on Apache Beam."""
