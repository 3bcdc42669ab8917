"""From a stream's bytes to its stages."""
