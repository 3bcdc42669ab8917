"""From pixels to labelled regions."""
