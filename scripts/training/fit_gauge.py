"""Train the small network that judges magnification, and write it as ONNX."""

import cv2
import numpy as np
import torch
from torch.nn import functional

from imgclust.segmentation.colour.inputs import HUE
from imgclust.segmentation.colour.scale import GAUGE_SIDE as SIDE
from scripts.training import crops, library, networks
from scripts.training.cases import Case
from scripts.training.export import write_onnx

BATCH, RATE = 32, 4e-3


def example(case: Case, real: bool, random: np.random.Generator) -> tuple[np.ndarray, float]:
    """Inputs, and the doublings by which they are magnified. NaN stands for a view of nothing, which says nothing."""
    zoom = 1.0 if random.random() < 0.3 else crops.between(random, 0.55, 10)
    if zoom > 1.5 and random.random() < 0.5:  # enlarged by a program, perhaps into squares
        zoom = round(zoom)
        image, truth = crops.cut(case, 1.0, SIDE // zoom + 3, random)
        method = int(random.choice([cv2.INTER_NEAREST, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4]))
        kept = tuple(slice(at, at + SIDE) for at in random.integers(zoom, size=2))
        image = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=method)[kept].reshape(SIDE, SIDE, -1)
        truth = cv2.resize(truth, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST)[kept]
    else:
        image, truth = crops.cut(case, zoom, SIDE, random)
    if zoom < 1.5:
        image = crops.retone(image, truth, random) if real else image
    elif random.random() < 0.45:  # a finer detector has noise of its own
        noise = cv2.GaussianBlur(
            random.standard_normal(truth.shape, np.float32), (0, 0), crops.between(random, 0.2, 0.9)
        )
        image = image + noise[..., None] * crops.between(random, 0.01, 0.3) * case.image[::4, ::4].std() / noise.std()
    if case.image.dtype == np.uint8 and zoom >= 1.5:
        image = np.rint(image)
    return crops.inputs(image)[:HUE], np.log2(zoom) if truth.any() else np.nan


def main(argv: list[str] | None = None) -> None:
    parser = library.make_parser(__doc__)
    parser.add_argument("--steps", type=int, default=6000)
    args = parser.parse_args(argv)
    scans, random = library.load(args), np.random.default_rng(args.seed)
    torch.manual_seed(args.seed)
    network = networks.Gauge().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), RATE, weight_decay=0.05, fused=True)
    stock: list[tuple[np.ndarray, float]] = []  # examples cost more to make than to learn, so each serves a few times
    losses = []
    for step in range(1, args.steps + 1):
        optimiser.param_groups[0]["lr"] = RATE * min(step / 100, 1.01 - step / args.steps)
        fresh = [example(*scans.draw(random), random) for _ in range(BATCH // 2)]
        stock = stock[-1500:] + [each for each in fresh if not np.isnan(each[1])]
        planes, answers = zip(*(stock[at] for at in random.integers(len(stock), size=BATCH)), strict=True)
        batch = torch.from_numpy(np.stack(planes) * random.choice(np.float32([1, -1]), (BATCH, 1, 1, 1)))
        batch = batch.transpose(2, 3) if step % 2 else batch
        with torch.autocast("cpu", torch.bfloat16):
            guesses, weights = network(batch.contiguous(memory_format=torch.channels_last)).float().unbind(1)
        # A weight is tied to its guess's error, so that patches of different windows can be pooled.
        pooled, truth = (guesses * weights.softmax(1)).sum(1), torch.tensor(answers, dtype=torch.float32)
        errors = (guesses.detach() - truth[:, None]).abs() + 0.1
        loss = functional.smooth_l1_loss(pooled, truth, beta=0.2) + 0.2 * (guesses - truth[:, None]).abs().mean()
        loss = loss + 0.2 * (errors * (weights / 4).exp() - weights / 4).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append((pooled - truth).abs().mean().item())
        if step % 250 == 0:
            print(f"step {step}: off by {np.mean(losses[-250:]):.3f} doublings", flush=True)
    write_onnx(network, HUE, ["guesses"], args.output)


if __name__ == "__main__":
    main()
