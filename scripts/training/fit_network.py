"""Train the U-Net further, from the weights in --start, on a GPU if there is one."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from imgclust.segmentation.colour.inputs import BRIGHTNESS
from imgclust.segmentation.colour.network import COLOUR, DARKER, FRONT
from scripts.training import crops, library, networks
from scripts.training.cases import TISSUE, UNKNOWN, shades_of
from scripts.training.networks import STEPS
from scripts.training.soap import Soap

SMOOTH = 0.022  # a slope of the inputs, for each pixel, below which the image shows no border
ROUGH_WEIGHT = 0.3  # of what nobody outlined
UNALTERED = 0.4  # of the real crops keep the tones of their whole scan, which is how `segment` sees one
COLOUR_PAIRS = 3000
MINOR_WEIGHT = 0.6  # more for the darker and brighter materials, which are thin, and useless once broken
PLAIN_WEIGHT = 0.1  # of "no shade", where a scan has no set of materials


def make_batch(scans: library.Library, size: int, side: int, random: np.random.Generator) -> list[Tensor]:
    rows = []
    for _ in range(size):
        case, real = scans.draw(random)
        image, truth = crops.cut(case, crops.usual_zoom(case, real, random), side, random)
        if real and random.random() < UNALTERED:
            planes = crops.inputs(image, case.image)
        else:
            planes = crops.inputs(crops.relight(case, crops.retone(image, truth, random) if real else image, random))
            planes *= random.choice(np.float32([1, -1]), p=[0.85, 0.15])
        rows.append((planes, truth, shades_of(case.kind, truth, planes[BRIGHTNESS]), case.instances))
    return [torch.from_numpy(np.stack(each)) for each in zip(*rows, strict=True)]


def is_smooth(planes: Tensor) -> Tensor:
    """Where nothing near a pixel could be a border."""
    small = functional.avg_pool2d(functional.avg_pool2d(planes, 2), 3, 1, 1, count_include_pad=False)
    slope = sum(each.square().sum(1, True) for each in torch.gradient(small, spacing=2, dim=(2, 3))).sqrt()
    return functional.interpolate(functional.max_pool2d(slope, 3, 1, 1), scale_factor=2.0) < SMOOTH * 2**0.5


def plainly_apart(own: Tensor, other: Tensor) -> Tensor:
    """Pairs that only the thresholds of `completed` part, as at the skin."""
    return (own != other) & ((own <= TISSUE) | (own == 0)) & ((other <= TISSUE) | (other == 0))


def border_loss(logits: Tensor, truth: Tensor, smooth: Tensor, rows: slice) -> Tensor:
    """Cross-entropy, and each image's Dice on borders, so that images with few count too.

    Where nothing is outlined, a pair is unknown, unless the image is smooth there or plainly shows a border. Such
    borders stay out of the Dice, where their length would drown the faint outline of an organ.
    """
    height, width = truth.shape[1:]
    padded = functional.pad(truth, (9, 9, 0, 9), value=UNKNOWN)
    other = torch.stack([padded[:, dy : dy + height, 9 + dx : 9 + dx + width][:, rows] for dy, dx in STEPS], 1)
    own = truth[:, None, rows]
    # What is neither outlined nor plainly tissue may be more of the background.
    known = ((own > 0) & (other != UNKNOWN)) | ((other > 0) & (own != UNKNOWN)) | ((own == 0) & (other == 0))
    apart, skin = (known & (own != other)).float(), plainly_apart(own, other)
    bare = ~(known | skin) & (own != UNKNOWN) & (other != UNKNOWN) & smooth[:, :, rows]
    weight = known + ROUGH_WEIGHT * (bare | skin)
    entropy = functional.binary_cross_entropy_with_logits(logits, (1 - apart) * ~skin, weight, reduction="none")
    border = torch.sigmoid(-logits) * known
    dice = (2 * (border * apart).sum((2, 3)) + 10) / (border.square().sum((2, 3)) + apart.sum((2, 3)) + 10)
    return 2 * (entropy.sum((1, 2, 3)) / (weight.sum((1, 2, 3)) + own[0].numel())).mean() + 1 - dice.mean()


def colour_loss(colours: Tensor, truth: Tensor, instances: Tensor) -> Tensor:
    """One material has one colour, and others lie over 1 away. Two instances may share a colour."""
    count, height, width = truth.shape
    size = torch.tensor([height, width], device=truth.device)
    first = torch.rand(count, COLOUR_PAIRS, 2, device=truth.device) * size
    second = first + functional.normalize(torch.randn_like(first), dim=2) * 2 * 40 ** torch.rand_like(first[..., :1])
    # Both ends are in like corners of their squares of four, or the network would show its doubt as a checkerboard.
    first = torch.minimum(first.long(), size - 1)
    ends = first, torch.minimum(second.long().clamp_min(0), size - 2) // 2 * 2 + first % 2
    places = [each[..., 0] * width + each[..., 1] for each in ends]
    own, other = (truth.flatten(1).gather(1, at) for at in places)
    a, b = (colours.flatten(2).gather(2, at[:, None].expand(-1, colours.shape[1], -1)) for at in places)
    known = (own != UNKNOWN) & (other != UNKNOWN) & ((own > 0) | (other > 0) | ((own == 0) & (other == 0)))
    known |= plainly_apart(own, other)
    same = (known & (own == other)) * torch.where(own == 0, 0.3, 1.0)
    apart = 2 * (known & (own != other) & ~(instances[:, None] & (own != 0) & (other != 0)))
    logit = 4 - 4 * ((a - b).square().sum(1) + 1e-4).sqrt()
    total = (functional.softplus(-logit) * same + functional.softplus(logit) * apart).sum(1)
    rough = sum((colours.diff(dim=at).square().sum(1) * (truth.diff(dim=at - 1) == 0)).mean() for at in (2, 3))
    return (total / ((same + apart).sum(1) + COLOUR_PAIRS / 20)).mean() + 2e-3 * a.square().mean() + 0.1 * rough


def shade_loss(logits: Tensor, shades: Tensor) -> Tensor:
    answers = torch.stack([shades < 0, shades > 0], 1).float()
    entropy, told = (
        functional.binary_cross_entropy_with_logits(logits, answers, reduction="none").sum(1),
        shades.isfinite(),
    )
    entropy = entropy * (1 + MINOR_WEIGHT * answers.sum(1))
    sure = (entropy * told).sum((1, 2)) / (told.sum((1, 2)) + shades[0].numel() / 10)
    return sure.mean() + PLAIN_WEIGHT * (entropy * ~told).mean()


def loss_of(
    outputs: Tensor, planes: Tensor, truth: Tensor, shades: Tensor, instances: Tensor, first_row: int
) -> Tensor:
    rows = slice(first_row, None, 3)  # a third of the rows teach nearly as much as all
    outputs, own = outputs[:, :, rows].float().contiguous(), truth[:, rows]
    told = ((own >= 0) | (own <= TISSUE)).float()
    front = functional.binary_cross_entropy_with_logits(outputs[:, FRONT], (own != 0).float(), told)
    borders = border_loss(outputs[:, :FRONT], truth, is_smooth(planes), rows)
    colours = colour_loss(outputs[:, COLOUR:DARKER], own, instances)
    return borders + 0.5 * front + colours + 0.7 * shade_loss(outputs[:, DARKER:], shades[:, rows])


def main(argv: list[str] | None = None) -> None:
    parser = library.make_parser(__doc__)
    parser.add_argument("--start", type=Path, default=networks.WEIGHTS)
    for name, value in {"steps": 8000, "batch": 8, "side": 256, "rate": 4e-4}.items():
        parser.add_argument(f"--{name}", type=type(value), default=value)
    args = parser.parse_args(argv)
    scans, random = library.load(args), np.random.default_rng(args.seed)
    torch.manual_seed(args.seed)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network = networks.UNet()
    network.load_state_dict(torch.load(args.start))
    network.to(device, memory_format=torch.channels_last)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.997))
    weights, gains = ([each for each in network.parameters() if each.ndim == ndim] for ndim in (4, 1))
    optimisers = Soap(weights, args.rate, decay=0.02), torch.optim.Adam(gains, args.rate / 4, (0.9, 0.99), fused=True)
    losses = []
    for step in range(1, args.steps + 1):
        # Some crops are larger, or the network would come to rely on an edge being always in sight.
        size, side = (args.batch, args.side) if step % 4 else (max(args.batch // 2, 1), args.side * 3 // 64 * 32)
        planes, *answers = (each.to(device) for each in make_batch(scans, size, side, random))
        with torch.autocast(device, torch.bfloat16):
            outputs = network(planes.contiguous(memory_format=torch.channels_last))
        loss = loss_of(outputs, planes, *answers, step % 3)
        network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, error_if_nonfinite=True)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * min(step / 150, 1.01 - step / args.steps)
            optimiser.step()
        average.update_parameters(network)
        losses.append(loss.item())
        if step % 250 == 0 or step == args.steps:
            print(f"step {step}: loss {np.mean(losses[-250:]):.4f}", flush=True)
            networks.save(average.module, args.output)


if __name__ == "__main__":
    main()
