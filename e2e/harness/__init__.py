"""What tests and benchmarks share. A module that imports `node` needs `scripts/cluster exec`."""
