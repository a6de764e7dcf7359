"""Rows per CPU-second, beside Spark and Flink."""
