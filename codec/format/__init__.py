"""What the bytes mean. A released version of it never changes."""
