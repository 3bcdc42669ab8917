import numpy as np
import pytest
from PIL import Image

from imgclust.scan import as_scan


def test_a_pillow_image_gives_its_colours():
    colors = np.array([[[200, 10, 10], [0, 0, 90]]], np.uint8)
    assert np.array_equal(as_scan(Image.fromarray(colors).quantize(2)).pixels, colors)
    with pytest.raises(ValueError, match="CMYK"):
        as_scan(Image.new("CMYK", (2, 2)))
