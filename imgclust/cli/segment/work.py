"""What the `segment` command does with one input: read, label, filter, measure and write."""

from argparse import Namespace
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from imgclust.channels import select_channels
from imgclust.cli.batch import Job, Result
from imgclust.cli.inputs import describe
from imgclust.cli.segment.fields import read_field
from imgclust.cli.segment.labelling import filters_of, find_labels
from imgclust.cli.segment.outputs import Findings, check_outputs, write_outputs
from imgclust.cli.staging import Staging
from imgclust.regions.measure import Table, region_table
from imgclust.regions.summary import summarise
from imgclust.regions.view import View
from imgclust.scan import Scan, as_scan


def work(job: Job, staging: Staging, args: Namespace) -> Result:
    stored = read_field(job.source, args, lazy=not args.raw)
    scan = as_scan(stored, spacing=args.spacing)
    scan = replace(scan, unit=args.unit or scan.unit)
    filters = filters_of(args)
    filters.check(scan)
    check_outputs(stored, args)
    select_channels(replace(scan, pixels=scan.pixels[:1, :1]), args.channel)  # refuses a wrong one before the work

    labels, classify, colour_by_class, unfamiliar = find_labels(job.source, scan, args)
    if any(filters):
        labels = labels.filtered(scan, filters)
    wanted = labels.picks(scan, args.report)
    measures, samples = labels.survey(scan, wanted)
    sums = measures.sums._replace(kind=classify(measures.sums))
    table = region_table(measures._replace(sums=sums), scan)
    summary = summarise(table, prod(scan.spatial_shape))
    if unfamiliar is not None:
        summary["unfamiliar"] = unfamiliar
    views = [View.of(sample, scan, picks) for sample, picks in zip(samples, wanted, strict=True)]
    views = [view._replace(scan=select_channels(view.scan, args.channel)) for view in views]

    write_outputs(Findings(labels, stored, scan, sums, table, summary, views, colour_by_class), job, staging)
    return _result(scan, table, summary, next(iter(staging.drafts)))


def _result(scan: Scan, table: Table, summary: dict[str, Any], first_output: Path) -> Result:
    regions, classes = summary["count"], len(np.unique(table["class"]))
    background = 1 - summary["area_fraction"]
    made = f"{regions:,} region{'s' * (regions != 1)} in {classes:,} class{'es' * (classes != 1)}"
    made += f", {background:.1%} background" if background else ", no background"
    made += f", {summary['unfamiliar']:.1%} like nothing marked" if "unfamiliar" in summary else ""
    facts: dict[str, Any] = {"shape": scan.pixels.shape, "axes": scan.axes, "dtype": str(scan.pixels.dtype)}
    facts |= {"spacing": scan.spacing, "unit": scan.unit, "positions": scan.positions, "channels": scan.channel_names}
    facts |= {"regions": regions, "classes": classes, "background": round(background, 6), "summary": summary}
    channels = ", ".join(f"{place} {name}" for place, name in enumerate(scan.channel_names or ()))
    return Result(f"{describe(scan)}{channels and f' (channels {channels})'}; {made} -> {first_output}", facts)
