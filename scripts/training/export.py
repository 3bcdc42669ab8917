"""Turn the trained U-Net into the 8-bit ONNX file that `segment` runs."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime import quantization
from torch import Tensor, nn

from imgclust.segmentation.colour.inputs import INPUTS
from imgclust.segmentation.colour.network import MAPS, OUTPUTS
from scripts.training import library, networks
from scripts.training.fit_network import make_batch

SURE = 7.0  # log odds beyond this are alike, and would waste the 8 bits


class Shipped(networks.UNet):
    """Every output passes through a sigmoid, and so fits a byte. Channels come last, as onnxruntime keeps them."""

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        *maps, outputs = self.maps(x)
        outputs = outputs.clamp(-SURE, SURE).sigmoid()
        return tuple(each.permute(0, 2, 3, 1) for each in (outputs, *maps[::-1][: len(MAPS)]))


class Batches(quantization.CalibrationDataReader):
    def __init__(self, batches: list[Tensor]) -> None:
        self._batches = iter(batches)

    def get_next(self) -> dict[str, np.ndarray] | None:
        batch = next(self._batches, None)
        return None if batch is None else {"inputs": batch.numpy()}


def write_onnx(network: nn.Module, channels: int, outputs: list[str], path: Path) -> None:
    with warnings.catch_warnings(action="ignore"):  # the newer exporter needs another package, and gains nothing here
        sizes = {"inputs": {0: "planes", 2: "height", 3: "width"}}
        example = (torch.zeros(1, channels, 64, 64),)
        names = {"input_names": ["inputs"], "output_names": outputs}
        torch.onnx.export(network.eval(), example, path, dynamo=False, dynamic_axes=sizes, opset_version=17, **names)


def keep_bytes(model: onnx.ModelProto) -> None:
    """Give out the 8-bit tensors themselves, not their conversions to float."""
    for output in model.graph.output:
        (node,) = [node for node in model.graph.node if output.name in node.output]
        assert node.op_type == "DequantizeLinear"
        node.op_type = "Identity"
        del node.input[1:]
        output.type.tensor_type.elem_type = onnx.TensorProto.UINT8
    del model.graph.value_info[:]
    used = {name for node in model.graph.node for name in node.input}
    for unused in [each for each in model.graph.initializer if each.name not in used]:
        model.graph.initializer.remove(unused)


def main(argv: list[str] | None = None) -> None:
    parser = library.make_parser(__doc__)
    parser.add_argument("--weights", type=Path, default=networks.WEIGHTS)
    parser.add_argument("--batches", type=int, default=40, help="of scans, to find the range of each layer")
    args = parser.parse_args(argv)
    network = Shipped()
    network.load_state_dict(torch.load(args.weights))
    order = torch.arange(4 * OUTPUTS).reshape(OUTPUTS, 4).T.flatten()  # each pixel's outputs side by side
    network.head.load_state_dict({name: each[order] for name, each in network.head.state_dict().items()})
    scans, random = library.load(args), np.random.default_rng(args.seed)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "float.onnx"
        write_onnx(network, INPUTS, ["outputs", *MAPS], path)
        quantization.quant_pre_process(path, path, skip_symbolic_shape=True)
        first = next(node.name for node in onnx.load(path).graph.node if node.op_type == "Conv")
        quantization.quantize_static(
            path,
            args.output,
            Batches([make_batch(scans, 2, 192, random)[0] for _ in range(args.batches)]),
            quantization.QuantFormat.QOperator,
            per_channel=True,
            reduce_range=True,  # with 7-bit weights, processors that lack VNNI cannot overflow
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_exclude=[first],  # faint contrasts need more than 8 bits of input
            extra_options={"CalibMovingAverage": True, "CalibMovingAverageConstant": 0.1},
        )
    model = onnx.load(args.output)
    keep_bytes(model)
    onnx.save(model, args.output)


if __name__ == "__main__":
    main()
