"""A few steps of each training script, on a small data folder of generated scans."""

import json

import numpy as np
import onnxruntime
import pytest
from PIL import Image

from imgclust.points.perceptron import load_perceptron
from imgclust.segmentation.colour import network
from imgclust.segmentation.grouping import rule
from tests.segmentation.scenes import discs, imaged

torch = pytest.importorskip("torch", reason="needs the train extra")

from scripts.training import cases, crops, export, fit_gauge, fit_network, fit_rule, heads, lessons, library, networks  # noqa: E402
from scripts.training.soap import Soap  # noqa: E402

TRUTH = discs((96, 128), [(30, 30), (60, 90)], 14)
IMAGE = imaged(TRUTH, [40, 120, 180], noise=5).astype(np.uint8)


@pytest.fixture(scope="module")
def arguments(tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    for part in ("corpus/fit/ct_partly", "corpus/check/unseen", "corpus/new/unseen", "scans/whole"):
        (data / part).mkdir(parents=True)
        Image.fromarray(IMAGE).save(data / part / "a.png")
        Image.fromarray(TRUTH.astype(np.uint16)).save(data / part / "a.truth.png")
    (data / "corpus/KINDS.json").write_text(json.dumps({"ct_partly": {"complete": False, "labels": "classes"}}))
    (data / "corpus/heads").mkdir()
    Image.fromarray(TRUTH.astype(np.uint8) + 1).save(data / "corpus/heads/a.png")
    return lambda output, *more: [str(each) for each in (data, output, "--generated", 17, "--cache", data / "c", *more)]


def test_the_sets_kept_for_scoring_are_never_read(arguments):
    scans = library.load(library.make_parser("").parse_args(arguments("unused")))
    assert {case.kind for case in scans.real} == {"ct_partly", "whole"}


def test_training_is_seeded_and_moves_the_weights(arguments, tmp_path):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        fit_network.main(
            arguments(tmp_path / name, "--steps", 2, "--batch", 2, "--side", 64, "--rate", 1, "--seed", seed)
        )
    a, b, c = (torch.load(tmp_path / name)["head.weight"] for name in "abc")
    assert torch.equal(a, b)
    assert not torch.equal(a, c)


def test_soap_solves_a_skewed_problem_and_takes_no_leap_when_a_dead_channel_wakes():
    torch.manual_seed(0)
    wanted, weight = torch.randn(4, 6, 3, 3) / 4, torch.zeros(4, 6, 3, 3, requires_grad=True)
    optimiser, mixing = Soap([weight], 0.02, decay=0), torch.eye(6) / 3 + 1
    for step in range(500):
        x = torch.einsum("ij,njyx->niyx", mixing, torch.randn(8, 6, 8, 8))
        x[:, :3] *= step > 116
        before, weight.grad = weight.detach().clone(), None
        torch.conv2d(x, weight - wanted).square().mean().backward()
        optimiser.param_groups[0]["lr"] = 0.02 * (1 - step / 500)
        optimiser.step()
        assert (weight - before).square().mean().sqrt() <= 0.0201
    assert (weight - wanted).std() < wanted.std() / 10


def test_shades_go_by_the_brightness_that_the_network_sees():
    truth = np.array([[0, 1, 2, 3, 6]])
    assert np.array_equal(cases.shades_of("head", truth, truth), [[np.nan, -1, 0, 1, np.nan]], equal_nan=True)
    assert np.array_equal(cases.shades_of("head", truth, -truth), [[np.nan, 1, 0, -1, np.nan]], equal_nan=True)
    assert np.isnan(cases.shades_of("nuclei", truth, truth)).all()


def test_a_partly_outlined_ct_gains_its_air_body_and_lungs():
    parts = discs((128, 128), [(64, 64)], 50) + discs((128, 128), [(64, 42), (64, 86)], 14)
    image = imaged(parts, [10, 150, 25, 220], noise=2).astype(np.uint8)[..., None]
    truth = cases.completed(cases.Case("ct_partly", image, np.where(parts == 3, 7, cases.OTHER))).truth
    assert np.mean(truth == np.array([0, cases.TISSUE, cases.DARK_TISSUE, 7])[parts]) > 0.98


def test_an_export_and_the_shipped_network_agree_with_the_weights(arguments, tmp_path):
    export.main(arguments(tmp_path / "unet.onnx", "--batches", 3))
    planes = crops.inputs(IMAGE[..., None].astype(np.float32))[None]
    unet = networks.UNet()
    unet.load_state_dict(torch.load(networks.WEIGHTS))
    expected = unet(torch.from_numpy(planes)).sigmoid().detach().numpy()[0]
    fresh = onnxruntime.InferenceSession(tmp_path / "unet.onnx").run(["outputs"], {"inputs": planes})
    for ((found,),) in (fresh, network.run("unet", ["outputs"], planes)):
        found = found.reshape(48, 64, 2, 2, -1).transpose(4, 0, 2, 1, 3).reshape(expected.shape)
        assert np.abs(found / 255 - expected).mean() < 0.01


def test_the_gauge_is_fitted_and_exported(arguments, tmp_path):
    fit_gauge.main(arguments(tmp_path / "gauge.onnx", "--steps", 2))
    inputs = {"inputs": np.zeros((1, 2, 64, 96), np.float32)}
    assert onnxruntime.InferenceSession(tmp_path / "gauge.onnx").run(["guesses"], inputs)[0].shape == (1, 2, 6)


def test_a_dressed_brain_keeps_its_tissues_inside_bone_and_fat():
    truth = discs((96, 96), [(48, 48)], 40) * 2 + discs((96, 96), [(48, 48)], 25)
    image, labels = heads.dressed(0, imaged(truth, [0, 0, 70, 100])[..., None], truth)
    inner = (slice(heads.ROOM, -heads.ROOM),) * 2
    assert np.array_equal(labels[inner][truth > 0], truth[truth > 0])
    bone, grey, fat = (np.median(image[labels == part]) for part in (heads.BONE, heads.GREY, heads.FAT))
    assert bone < grey == pytest.approx(70, abs=2) and fat > grey


@pytest.mark.parametrize("volume", [False, True])
def test_a_fitted_rule_prices_real_borders_above_false_ones(arguments, tmp_path, volume):
    amount = ("--volumes", "--lessons", 12) if volume else ("--lessons", 48)
    fit_rule.main(arguments(tmp_path / "rule.npz", *amount, "--passes", 2, "--steps", 1500))
    scene = discs((40, 40, 60), [(20, 20, 15), (20, 20, 45)], 10) if volume else TRUTH
    graph, truth, ndim, _ = lessons.make_lesson(imaged(scene, [40, 120, 180], noise=5)[..., None], scene)
    costs = rule.scan_costs(load_perceptron(tmp_path / "rule.npz"), ndim, graph)
    real = np.diff(truth.argmax(1)[graph.ends]).ravel() != 0
    assert costs[real].mean() > costs[~real].mean() + 1
