import numpy as np
import pytest

from imgclust import Scan
from imgclust.channels import join_channels, select_channels, telling_channels
from imgclust.scan import as_scan

PIXELS = np.random.default_rng(0).integers(0, 255, (6, 7, 4), np.uint8)
NAMED = Scan(PIXELS, "YXC", (1, 2), "um", channel_names=("DAPI", "_GFP", "488", "0"))


@pytest.mark.parametrize(
    ("channel", "kept"),
    [(1, 1), ("2", 2), (-1, 3), ("dapi", 0), ("GFP", 1), ("488", 2), ("0", 3), (0, 0), (["488", 0, 0], [0, 2])],
)
def test_channels_are_chosen_by_index_or_name(channel, kept):
    chosen = select_channels(NAMED, channel)
    assert np.array_equal(chosen.pixels, PIXELS[..., kept])
    assert (chosen.spatial_shape, chosen.spacing) == ((6, 7), (1, 2))


def test_colours_have_names_and_opacity_stays():
    chosen = select_channels(Scan(PIXELS, "YXC", rgb=True, alpha=True), "blue")
    assert np.array_equal(chosen.pixels, PIXELS[..., 2:]) and chosen.alpha and not chosen.rgb


@pytest.mark.parametrize("channel", [4, "Cy5", 1.5, []])
def test_a_wrong_channel_is_refused_with_the_choices(channel):
    with pytest.raises(ValueError, match=r"has 0 \(DAPI\), 1|at least one"):
        select_channels(NAMED, channel)


def test_grey_and_tinted_files_join_as_one_channel_each():
    grey = PIXELS[..., 0]
    files = [grey, np.stack([grey] * 3, -1), np.stack([0 * grey, grey, grey], -1)]
    joined = join_channels(list(map(as_scan, files)), "abc")
    assert np.array_equal(joined.pixels, files[1]) and not joined.rgb and joined.channel_names == ("a", "b", "c")
    with pytest.raises(ValueError, match="channel b holds 3"):
        join_channels([as_scan(grey), as_scan(PIXELS[..., :3])], "ab")
    with pytest.raises(ValueError, match="channel b is 7 x 5"):
        join_channels([as_scan(grey), as_scan(grey[1:])], "ab")


def test_one_coloured_pixel_makes_a_picture_colour():
    pixels = np.full((40, 5, 4), 255, np.uint8)
    assert telling_channels(as_scan(pixels)).tolist() == [True, False, False, False]
    pixels[1, 1, 3] = 0
    assert telling_channels(as_scan(pixels)).tolist() == [True, False, False, True]
    pixels[1, 1, 2] = 0
    assert telling_channels(as_scan(pixels)).all()
