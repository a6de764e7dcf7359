"""Servers for these tests. Each listens on loopback alone."""
