import pytest

import imgclust
from tests.segmentation.teaching.wells import strokes, well


@pytest.fixture(scope="session")
def model():
    image, classes, _ = well()
    return imgclust.learn(image, strokes(classes))
