import numpy as np
import pytest
from scipy import ndimage
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from skimage.measure import label

from imgclust import Segmenter
from imgclust.segmentation.seeds import claims, patches
from imgclust.segmentation.seeds.mesh import GRAIN
from imgclust.segmentation.tiled.packed import unpack
from tests.segmentation.scenes import discs, imaged


@pytest.mark.parametrize("shape", [(90, 70), (20, 30, 34)])
def test_patches_are_small_connected_and_within_regions(shape):
    segmenter = Segmenter(imaged(discs(shape, [np.array(shape) / 2], 9), [0, 9]))
    mesh, regions = segmenter.patches()
    labels = unpack(mesh.maps[0], shape)
    assert labels.min() == 1 and label(labels, connectivity=1).max() == labels.max() == len(mesh.sizes)
    assert np.array_equal(regions.labels[labels - 1], segmenter.labels())
    sides = [span.stop - span.start for box in ndimage.find_objects(labels) for span in box]
    assert max(sides) <= 2 * patches.FARTHEST * patches.SIDE + 1
    centres = ndimage.center_of_mass(labels > 0, labels, range(1, labels.max() + 1))
    assert np.allclose(mesh.centres * patches.SIDE, centres, atol=1e-3)


def test_nesting_moves_only_the_pixels_that_are_in_the_wrong_piece():
    cut = np.array([[1, 1, 1, 2, 2, 3, 3, 0]])
    pieces = np.array([[1, 2, 2, 2, 2, 2, 0, 1]])
    assert patches.nest(cut, np.array([0, 1, 2, 2]), pieces).tolist() == [[1, 2, 2, 2, 2, 3, 0, 1]]


@pytest.mark.parametrize("values", [1, 2])
def test_claims_cost_what_the_cheapest_path_does(values):
    mesh, _ = Segmenter(imaged(discs((60, 80), [(30, 30)], 15), [0, 9])).patches()
    count = len(mesh.sizes)
    sources = np.random.default_rng(0).choice(count, values, replace=False)
    found = claims.make_claims(mesh, claims.Seeded(sources, np.arange(values), np.ones(values)))
    a, b = np.concatenate([mesh.graph.ends, mesh.graph.ends[:, ::-1]]).T
    looks = mesh.looks[:, :GRAIN]
    for value, source in enumerate(sources):
        change, unlike = (np.linalg.norm(looks[b] - other, axis=1) for other in (looks[a], looks[source]))
        steps = np.tile(mesh.walls, 2) + claims.CHANGE * change + np.tile(mesh.lengths, 2) * (claims.LENGTH + unlike)
        expected, own = dijkstra(csr_array((steps, (a, b)), (count, count)), indices=source), found.values == value
        assert own.sum() == count
        assert np.allclose(found.costs[own], expected[found.patches[own]], rtol=1e-4)
    rivals = claims.rivals_of(found.patches)
    assert (rivals == -1).all() if values == 1 else np.array_equal(found.values[rivals], 1 - found.values)


def test_totals_along_paths():
    random = np.random.default_rng(0)
    parents, steps = random.integers(-1, np.arange(50)).astype(np.int32), random.random((50, 2), np.float32)
    totals = steps.copy()
    claims.along_paths(parents, totals, 1)
    for claim in range(50):
        path = [claim]
        while parents[path[-1]] >= 0:
            path.append(parents[path[-1]])
        assert np.allclose(totals[claim], [steps[path, 0].sum(), steps[path, 1].max()])
