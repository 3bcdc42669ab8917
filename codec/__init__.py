"""A progressive image codec that splits one colour at a time."""
