import numpy as np
import pytest

import imgclust
from imgclust.segmentation import interactive
from imgclust.segmentation.colour import network
from imgclust.segmentation.tiled import blocks
from tests.segmentation.scenes import discs, imaged


def scene(shape, zoom=1):
    centres = np.random.default_rng(0).uniform(0, shape, (8, len(shape)))
    truth = discs(shape, centres, 12 * zoom)
    seeds = np.zeros(shape, np.uint8)
    seeds[tuple(centres[:3].astype(int).T)] = 1, 2, 2
    return imaged(truth, [0, *range(10, 42, 4)], blur=0.8 * zoom), seeds


@pytest.mark.parametrize(("shape", "zoom"), [((100, 130), 1), ((500, 450), 6), ((16, 40, 44), 1)])
def test_every_answer_is_that_of_segment(shape, zoom, monkeypatch):
    monkeypatch.setitem(blocks.BLOCK_PIXELS, 2, 80**2)
    image, seeds = scene(shape, zoom)
    mask = np.indices(shape).sum(0) > 20
    segmenter = imgclust.Segmenter(image, mask=mask)
    for options in [{}, {"seeds": seeds}, {"detail": 0.1}, {"detail": 12, "seeds": seeds}, {"n_regions": 4}]:
        assert np.array_equal(segmenter.labels(**options), imgclust.segment(image, mask=mask, **options)), options
    assert np.array_equal(segmenter.labels(n_regions=900), imgclust.segment(image, mask=mask, n_regions=900))


def test_the_network_runs_once(monkeypatch):
    image, seeds = scene((100, 130))
    segmenter = imgclust.Segmenter(image)
    first = segmenter.labels()
    monkeypatch.setattr(network, "run", None)
    counts = [segmenter.labels(detail=detail, seeds=seeds).max() for detail in (1 / 64, 2, 8, 16, 32, 64)]
    assert counts[0] < counts[-1]
    assert np.array_equal(segmenter.labels(), first)


def test_a_very_large_image_needs_the_network_again_only_for_very_high_detail(monkeypatch):
    monkeypatch.setattr(interactive, "KEPT_PIXELS", 0)
    image, seeds = scene((100, 130))
    segmenter = imgclust.Segmenter(image)
    segmenter.labels()
    assert np.array_equal(segmenter.labels(detail=16), imgclust.segment(image, detail=16))
    monkeypatch.setattr(network, "run", None)
    assert segmenter.labels(detail=3, seeds=seeds).any()


def test_a_lazy_image_is_loaded_unless_it_is_vast():
    array = pytest.importorskip("dask.array")
    image, _ = scene((100, 130))
    assert np.array_equal(imgclust.Segmenter(array.from_array(image, 50)).labels(), imgclust.segment(image))
    with pytest.raises(ValueError, match="too many to load whole"):
        imgclust.Segmenter(array.zeros((40_000, 40_000), dtype=np.uint8))
