"""Stages as SVG and as animations."""

FORMATS = ("png", "tif", "tiff", "svg", "gif", "apng")  # that `decode` writes
