"""Measures an optimised build: alone, beside Spark and Flink, and on the test cluster."""
