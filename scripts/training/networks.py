"""The two networks, for training. `segment` runs their exports."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from imgclust.segmentation.colour.inputs import INPUTS
from imgclust.segmentation.colour.network import OUTPUTS

# For each of these steps the U-Net gives the log odds that both ends lie in one region.
STEPS = ((0, 1), (1, 0), (1, 1), (1, -1), (0, 3), (3, 0), (0, 9), (9, 0))
WEIGHTS = Path(__file__).with_name("unet.pt")  # of the shipped U-Net, before its export


class Layer(nn.Sequential):
    """A convolution whose normalisation keeps the statistics that it has, since batches on a CPU are too small."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1, size: int = 3) -> None:
        super().__init__(nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False), nn.BatchNorm2d(outputs))

    def forward(self, x: Tensor) -> Tensor:
        conv, norm = self
        gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
        bias = norm.bias - norm.running_mean * gain
        return functional.conv2d(x, conv.weight * gain[:, None, None, None], bias, conv.stride, conv.padding)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = Layer(width, width), Layer(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(self.first(x).relu())


class UNet(nn.Module):
    """Convolutions only, so that a block with a margin gives nearly what the whole image gives."""

    def __init__(self) -> None:
        super().__init__()
        self.shrink = nn.ModuleList(
            [Layer(INPUTS, 32, 2, 6), Layer(32, 48, 2), Layer(48, 96, 2), Layer(96, 128, 2), Layer(128, 160, 2)]
        )
        self.down = nn.ModuleList([Layer(32, 32), Layer(48, 48), Residual(96), Residual(128), Residual(160)])
        self.narrow = nn.ModuleList(nn.Conv2d(*each, 1) for each in ((160, 128), (128, 96), (96, 48), (48, 32)))
        self.up = nn.ModuleList([Layer(128, 128), Layer(96, 96), Residual(48), Residual(32)])
        self.sharpen, self.head = nn.Conv2d(64, 80, 1), nn.Conv2d(80, 4 * OUTPUTS, 1)

    def maps(self, x: Tensor) -> list[Tensor]:
        """The decoder's maps, from a sixteenth of the input's size to a half, and last the outputs at that size."""
        skips, maps = [], []
        x = first = self.shrink[0](x).relu()
        for depth, down in enumerate(self.down):
            skips.append(x := down(self.shrink[depth](x).relu() if depth else x).relu())
        for narrow, up, skip in zip(self.narrow, self.up, skips[-2::-1], strict=True):
            maps.append(x := up(skip + functional.interpolate(narrow(x), scale_factor=2.0)).relu())
        # Only the first layer has seen single pixels, and it takes them to place a border on the right one.
        return [*maps, self.head(self.sharpen(torch.cat([x, first], 1)).relu())]

    def forward(self, x: Tensor) -> Tensor:
        return functional.pixel_shuffle(self.maps(x)[-1], 2)


class Gauge(nn.Module):
    """Guesses how many doublings larger than need be an image is. Each patch gives a guess and its log weight."""

    def __init__(self) -> None:
        super().__init__()
        layers = []
        for inputs, outputs, stride in ((2, 16, 2), (16, 16, 2), (16, 32, 2), (32, 48, 2), (48, 64, 2), (64, 64, 1)):
            layers += [nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]
        self.layers = nn.Sequential(*layers, nn.Conv2d(64, 2, 1))

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x).flatten(2)


def save(network: nn.Module, path: Path) -> None:
    weights = network.state_dict().items()
    torch.save({name: each.cpu().half() if each.is_floating_point() else each.cpu() for name, each in weights}, path)
