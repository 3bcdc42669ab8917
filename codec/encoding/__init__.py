"""The encoder's choices, which may change between releases."""
