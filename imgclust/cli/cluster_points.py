"""The `cluster-points` command's options. The work is in `clustering`, which loads only after they are parsed."""

import argparse
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from imgclust.cli.command import UsageError, make_parser, positive_int, run

DESCRIPTION = """Cluster the rows of a CSV, TSV or .npy table, and write it back with a `cluster`
column: clusters count from 0, and -1 marks an outlier."""

EXAMPLES = """
    cluster-points cells.csv                          writes cells.clusters.csv
    cluster-points scan.regions.csv                   kinds of region, by size, shape and brightness
    cluster-points cells.csv --columns area,mean --plot cells.png
    cluster-points cells.csv --method kmeans -k 5 --plot cells.html
    cluster-points known.csv --label type             which types overlap, and where
    cluster-points known.csv --label type --classify new.csv
"""

FINDS_K = ("smoothed", "veri", "dumbbell")
NEEDS_K = ("kmeans", "macqueen", "mst", "maxcut")
DECIMAL_MARKS = {"point": ".", "comma": ","}
BINARY_TABLES = (".npy", ".npz", ".xls", ".xlsx", ".ods", ".parquet", ".gz")
PLOT_LIBRARIES = {".png": "matplotlib", ".svg": "matplotlib", ".pdf": "matplotlib", ".html": "plotly"}


def main(argv: Sequence[str] | None = None) -> int:
    parser = make_parser("cluster-points", DESCRIPTION, EXAMPLES)
    add = parser.add_argument
    add("table", metavar="TABLE", help="a row for each point; - reads standard input")
    add("-o", "--output", metavar="FILE", help="a file, a folder or - (default: NAME.clusters.csv beside the table)")
    add(
        "--method",
        choices=FINDS_K + NEEDS_K,
        metavar="NAME",
        help="smoothed (the default), veri or dumbbell, which find the number of clusters; "
        "kmeans (the default with -k), macqueen, mst or maxcut, which need -k",
    )
    add("-k", type=positive_int, help="the number of clusters")
    add("--columns", metavar="A,B,...", help="coordinates, by name or number from 1 (default: all numbers but ids)")
    add(
        "--standardize",
        action=argparse.BooleanOptionalAction,
        help="scale each column to variance 1, or never scale (default: scale if one column would drown the rest)",
    )
    add("--header", type=_row, metavar="ROW", help="the header's row in TABLE, or 0 for none (default: found)")
    add("--decimal", choices=DECIMAL_MARKS, help="the decimal mark, where 1.292 could be thousands (default: found)")
    add("--label", metavar="COLUMN", help="a column of known classes: report where they overlap")
    add("--classify", metavar="NEW", help="with --label: write this table with a class for each row, not TABLE")
    add("--plot", type=Path, metavar="FILE", help="draw the result: .png, .svg, .pdf, or .html to explore it")
    return run(parser, _body, argv)


def _row(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a row number")
    return int(text)


def _body(args: argparse.Namespace) -> int:
    _check(args)
    args.decimal = DECIMAL_MARKS.get(args.decimal)
    from imgclust.cli.batch import Job, run_jobs
    from imgclust.cli.clustering import work
    from imgclust.cli.inputs import Source, output_paths

    source = Source.of(args.classify or args.table)
    source = source._replace(name=Path(args.classify or args.table).stem)
    outputs = output_paths([source], args.output, ".clusters.csv", args) + [args.plot] * bool(args.plot)
    if outputs[0] == args.plot:
        raise UsageError("-o and --plot name the same file")
    return run_jobs(work, [Job(source, tuple(outputs))], args, also_read=[Path(args.table)])


def _check(args: argparse.Namespace) -> None:
    if args.output and args.output.lower().endswith(BINARY_TABLES):
        raise UsageError(f"-o {args.output} names a format that is not written; use .csv or .tsv")
    if args.classify and not args.label:
        raise UsageError("--classify needs --label, the column of TABLE that holds the known classes")
    if args.classify and (args.k or args.method not in (None, "veri", "dumbbell")):
        raise UsageError("--classify uses VERI's links, so it takes no -k and only --method veri or dumbbell")
    args.method = args.method or ("veri" if args.classify else "kmeans" if args.k else "smoothed")
    if args.method in NEEDS_K and not args.k:
        raise UsageError(f"--method {args.method} needs -k, the number of clusters")
    if args.method in FINDS_K and args.k:
        raise UsageError(f"--method {args.method} finds the number of clusters, so it takes no -k")
    if args.plot:
        library = PLOT_LIBRARIES.get(args.plot.suffix.lower())
        if library is None:
            raise UsageError(f"--plot writes {', '.join(PLOT_LIBRARIES)}, not {args.plot.name}")
        if not find_spec(library):
            raise ValueError(f"--plot needs {library}: pip install 'imgclust[plot]'")
