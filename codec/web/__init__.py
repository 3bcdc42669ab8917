"""The browser's decoder, `turt.js`, and the viewer that is built on it."""
