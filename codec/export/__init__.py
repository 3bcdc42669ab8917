"""Stages as SVG and as animations."""

FORMATS = ("png", "tif", "tiff", "nii.gz", "svg", "gif", "apng", "turt")  # that `decode` writes
