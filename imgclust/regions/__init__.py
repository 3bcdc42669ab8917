"""What works on any label map: measuring, classes, overlays and outlines."""
