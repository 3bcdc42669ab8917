"""One block, from its pixels to its pieces: the network, VERI atoms, and the merges that are sure."""

from functools import partial

import numpy as np

from imgclust.scan import Scan
from imgclust.segmentation.colour.field import RIM, Field, Layout, make_field
from imgclust.segmentation.colour.flat import blank_rows, drawn_rows
from imgclust.segmentation.colour.scale import read_reduced, strips
from imgclust.segmentation.colour.views import mirror_unused, network_rows
from imgclust.segmentation.grouping.atoms import NONE, add_neighbours, find_atoms
from imgclust.segmentation.grouping.enlarge import drop_islands, vote
from imgclust.segmentation.grouping.graph import Graph, describe
from imgclust.segmentation.grouping.merge import Price, merge_block
from imgclust.segmentation.grouping.rule import drawn_costs, fitted_rule, scan_costs
from imgclust.segmentation.plan import Plan
from imgclust.segmentation.tiled.blocks import Box, extent, within
from imgclust.segmentation.tiled.packed import pack
from imgclust.segmentation.tiled.seams import Part
from imgclust.segmentation.tiled.windows import OUTSIDE, USED, read_window


def price_of(plan: Plan) -> Price:
    ndim = len(plan.grid.axes)
    return drawn_costs if plan.drawn else partial(scan_costs, fitted_rule(ndim), ndim)


def segment_block(plan: Plan, box: Box, limit: float, scan: Scan) -> Part:
    """`scan` is that of `plan.grid.window(box)`. No merge is made at a cost of `limit` or more."""
    return group_block(plan, box, limit, scan, read_field(plan, box, scan))


def layout_of(plan: Plan, box: Box) -> Layout:
    grid = plan.grid
    core = within(grid.reduced(box), grid.reduced(grid.window(box)))
    return Layout(tuple(core[axis] for axis in grid.axes), tuple(grid.spacing[axis] for axis in grid.axes))


def read_field(plan: Plan, box: Box, scan: Scan) -> Field:
    grid, layout = plan.grid, layout_of(plan, box)
    values, states = read_reduced(scan, plan.lattice, grid.scale)
    if states.any():  # the frame is the image's edge, however much is left out round it
        framed = np.zeros(states.shape, bool)
        framed[within(grid.reduced(plan.frame), grid.reduced(grid.window(box)))] = True
        states[~framed] = OUTSIDE
    states = states.reshape([states.shape[axis] for axis in grid.axes])
    values = values.reshape(*states.shape, -1)
    inputs = plan.tones.inputs(values, plan.tones.planes)
    rows = drawn_rows(values, layout) if plan.drawn else None
    del values
    mirror_unused(inputs, states)
    if rows is None:
        blank = not (states[layout.core] == USED).any() or not np.ptp(inputs.reshape(len(inputs), -1), 1).any()
        rows = blank_rows(layout) if blank else network_rows(inputs, layout)
    return make_field(rows, inputs, states, layout)


def group_block(plan: Plan, box: Box, limit: float, scan: Scan, field: Field) -> Part:
    atoms, count = find_atoms(field, plan.drawn, finest=limit == -np.inf)
    neighbours = add_neighbours(atoms, count, field)
    graph = describe(field, atoms, count + len(neighbours))
    coarse = coarse_inputs(plan, box, field)
    del field  # it is most of a block's memory
    graph, owner = merge_block(graph, price_of(plan), -np.inf if plan.drawn else limit)
    return make_part(plan, box, scan, coarse, graph, np.append(owner, np.int32(NONE))[atoms], neighbours)


def coarse_inputs(plan: Plan, box: Box, field: Field) -> np.ndarray | None:
    """The block's inputs at the working scale, if that is not the full size."""
    if max(plan.grid.scale) == 1:
        return None
    return np.stack(
        [layout_of(plan, box).crop(plane).reshape(extent(plan.grid.reduced(box))) for plane in field.inputs]
    )


def make_part(
    plan: Plan,
    box: Box,
    scan: Scan,
    coarse: np.ndarray | None,
    graph: Graph,
    labels: np.ndarray,
    neighbours: np.ndarray,
) -> Part:
    """From the region of `graph` that each of the field's pixels is in. Its last regions are the `neighbours`."""
    grid, layout = plan.grid, layout_of(plan, box)
    graph = Graph(graph.regions[: len(graph.regions) - len(neighbours)].copy(), graph.ends.copy(), graph.borders.copy())
    pieces = (layout.crop(labels) + np.int32(1)).reshape(extent(grid.reduced(box)))
    places = np.zeros((len(box), len(neighbours)), np.int64)
    places[grid.axes] = np.array(np.unravel_index(neighbours, layout.shape)) - RIM
    places += [[span.start] for span in grid.reduced(box)]
    working = pack(pieces)
    if coarse is None:
        return Part(working, working, graph, places)
    return Part(pack(_enlarged(pieces, coarse, plan, within(box, grid.window(box)), scan)), working, graph, places)


def _enlarged(pieces: np.ndarray, coarse: np.ndarray, plan: Plan, core: Box, scan: Scan) -> np.ndarray:
    labels = np.empty(extent(core), np.int32)
    for (rows,) in strips(labels.shape, 1):
        strip = slice(core[0].start + rows.start, min(core[0].start + rows.stop, core[0].stop))
        samples, states = read_window(scan, (strip, *core[1:]))
        values = plan.lattice.snap(samples)
        values[states != USED] = 0
        fine = plan.tones.inputs(values, len(coarse))
        labels[rows] = vote(pieces, coarse, fine, plan.grid.scale, rows.start) * (states == USED)
    drop_islands(labels, pieces, plan.grid.scale)
    return labels
