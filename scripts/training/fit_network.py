"""Train the U-Net further, from the weights in --start, on a GPU if there is one."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from scripts.training import crops, library, networks
from scripts.training.cases import OTHER, TISSUE, UNKNOWN
from scripts.training.networks import FRONT, STEPS

SMOOTH = 0.022  # a slope of the inputs, for each pixel, below which the image shows no border
SMOOTH_WEIGHT = 0.3
COLOUR_PAIRS = 3000


def make_batch(scans: library.Library, size: int, side: int, random: np.random.Generator) -> list[Tensor]:
    rows = []
    for _ in range(size):
        case, real = scans.draw(random)
        image, truth = crops.cut(case, crops.usual_zoom(case, real, random), side, random)
        planes = crops.inputs(crops.relight(case, crops.retone(image, truth, random) if real else image, random))
        rows.append((planes * random.choice(np.float32([1, -1]), p=[0.85, 0.15]), truth, case.instances))
    return [torch.from_numpy(np.stack(each)) for each in zip(*rows, strict=True)]


def is_smooth(planes: Tensor) -> Tensor:
    """Where nothing near a pixel could be a border."""
    small = functional.avg_pool2d(functional.avg_pool2d(planes, 2), 3, 1, 1, count_include_pad=False)
    slope = sum(each.square().sum(1, True) for each in torch.gradient(small, spacing=2, dim=(2, 3))).sqrt()
    return functional.interpolate(functional.max_pool2d(slope, 3, 1, 1), scale_factor=2.0) < SMOOTH * 2**0.5


def border_loss(logits: Tensor, truth: Tensor, smooth: Tensor, rows: slice) -> Tensor:
    """Cross-entropy, and each image's Dice on borders, so that images with few count too.

    Where nothing is outlined, a pair is unknown, unless the image is smooth there.
    """
    height, width = truth.shape[1:]
    padded = functional.pad(truth, (9, 9, 0, 9), value=UNKNOWN)
    other = torch.stack([padded[:, dy : dy + height, 9 + dx : 9 + dx + width][:, rows] for dy, dx in STEPS], 1)
    own = truth[:, None, rows]
    # What is neither outlined nor plainly tissue may be more of the background.
    known = ((own > 0) & (other != UNKNOWN)) | ((other > 0) & (own != UNKNOWN)) | ((own == 0) & (other == 0))
    apart = (known & (own != other)).float()
    bare = (own <= OTHER) & (other <= OTHER) & smooth[:, :, rows]
    weight = known + SMOOTH_WEIGHT * bare
    entropy = functional.binary_cross_entropy_with_logits(logits, 1 - apart, weight, reduction="none")
    border = torch.sigmoid(-logits) * known
    dice = (2 * (border * apart).sum((2, 3)) + 10) / (border.square().sum((2, 3)) + apart.sum((2, 3)) + 10)
    return 2 * (entropy.sum((1, 2, 3)) / (weight.sum((1, 2, 3)) + own[0].numel())).mean() + 1 - dice.mean()


def colour_loss(colours: Tensor, truth: Tensor, instances: Tensor) -> Tensor:
    """One material has one colour, and others lie over 1 away. Two instances may share a colour."""
    count, height, width = truth.shape
    size = torch.tensor([height, width], device=truth.device)
    first = torch.rand(count, COLOUR_PAIRS, 2, device=truth.device) * size
    second = first + functional.normalize(torch.randn_like(first), dim=2) * 2 * 40 ** torch.rand_like(first[..., :1])
    ends = [torch.minimum(each.long().clamp_min(0), size - 1) for each in (first, second)]
    places = [each[..., 0] * width + each[..., 1] for each in ends]
    own, other = (truth.flatten(1).gather(1, at) for at in places)
    a, b = (colours.flatten(2).gather(2, at[:, None].expand(-1, colours.shape[1], -1)) for at in places)
    known = (own != UNKNOWN) & (other != UNKNOWN) & ((own > 0) | (other > 0) | ((own == 0) & (other == 0)))
    same = (known & (own == other)) * torch.where(own == 0, 0.3, 1.0)
    apart = 2 * (known & (own != other) & ~(instances[:, None] & (own != 0) & (other != 0)))
    logit = 4 - 4 * ((a - b).square().sum(1) + 1e-4).sqrt()
    total = (functional.softplus(-logit) * same + functional.softplus(logit) * apart).sum(1)
    return (total / ((same + apart).sum(1) + COLOUR_PAIRS / 20)).mean() + 2e-3 * a.square().mean()


def loss_of(outputs: Tensor, planes: Tensor, truth: Tensor, instances: Tensor, first_row: int) -> Tensor:
    rows = slice(first_row, None, 3)  # a third of the rows teach nearly as much as all
    outputs, own = outputs[:, :, rows].float().contiguous(), truth[:, rows]
    told = ((own >= 0) | (own == TISSUE)).float()
    front = functional.binary_cross_entropy_with_logits(outputs[:, FRONT], (own != 0).float(), told)
    borders = border_loss(outputs[:, :FRONT], truth, is_smooth(planes), rows)
    return borders + 0.5 * front + colour_loss(outputs[:, FRONT + 1 :], own, instances)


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
    optimiser = torch.optim.AdamW(network.parameters(), args.rate, (0.9, 0.99), weight_decay=0.02, fused=True)
    losses = []
    for step in range(1, args.steps + 1):
        optimiser.param_groups[0]["lr"] = args.rate * min(step / 150, 1, 1.4 * (1.02 - step / args.steps))
        planes, truth, instances = (each.to(device) for each in make_batch(scans, args.batch, args.side, random))
        with torch.autocast(device, torch.bfloat16):
            outputs = network(planes.contiguous(memory_format=torch.channels_last))
        loss = loss_of(outputs, planes, truth, instances, step % 3)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, error_if_nonfinite=True)
        optimiser.step()
        average.update_parameters(network)
        losses.append(loss.item())
        if step % 250 == 0 or step == args.steps:
            print(f"step {step}: loss {np.mean(losses[-250:]):.4f}", flush=True)
            networks.save(average.module, args.output)


if __name__ == "__main__":
    main()
