"""Kills real processes that write Parquet to MinIO, and checks that each row is there once."""
