"""Correcting a result with seeds: pieces are cut into small patches, and each value claims those of its object."""
