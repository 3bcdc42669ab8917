"""Learning classes from marks, and finding them in other images. docs/teaching.md says how it works."""
