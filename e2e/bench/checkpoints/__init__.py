"""What checkpoints cost on a store that is slow to answer."""
