"""Reading and writing image files. Each format's library is imported when a file needs it."""

from imgclust.io.read import imread, read_scan
from imgclust.io.write import write_image

__all__ = ["imread", "read_scan", "write_image"]
