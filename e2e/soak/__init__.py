"""The long checks: kills while Parquet is written, many executors, and the built image."""
