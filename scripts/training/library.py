"""All that the networks and the merge rule are fitted on, and how often each scan is drawn."""

import pickle
from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np
from PIL import Image

from scripts.training import painting, phantoms
from scripts.training.cases import Case, as_tissues, completed, read_sets
from scripts.training.heads import dressed

FITTED_PARTS = ("corpus/fit", "scans")  # never corpus/check or corpus/new
REAL_SHARE = 0.63
FULL_SET = 30  # a set of fewer images is drawn less often
# The kinds that most users bring, and that few sets stand for, are drawn more often.
EMPHASIS = {"ct_btcv": 2.5, "ct_totalseg": 2, "ct_diffdrr": 2, "docs": 4, "he_gbm40": 2}
EMPHASIS |= {"he_tnbc": 2, "nuclei": 2, "em": 2, "sem_emps": 1.5, "cxr_montgomery": 1.5, "retina_fives": 2}
EMPHASIS |= {"mr_tissues": 4, "mrisim": 4, "mr_dressed": 5}


class Library:
    def __init__(self, real: list[Case], generated: list[Case]) -> None:
        self.real, self.generated = real, generated
        kinds, which, counts = np.unique([case.kind for case in real], return_inverse=True, return_counts=True)
        odds = np.array([EMPHASIS.get(kind, 1) for kind in kinds]) * np.minimum(counts / FULL_SET, 1) ** 0.5 / counts
        self._odds = odds[which] / odds[which].sum()

    def draw(self, random: np.random.Generator) -> tuple[Case, bool]:
        """A scan, and whether it is real."""
        if self.real and random.random() < REAL_SHARE:
            return self.real[random.choice(len(self.real), p=self._odds)], True
        return self.generated[random.integers(len(self.generated))], False


def make_parser(description: str | None) -> ArgumentParser:
    parser = ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="a folder with corpus/fit, corpus/heads and scans")
    parser.add_argument("output", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--generated", type=int, default=6000, help="how many scans to generate")
    parser.add_argument("--cache", type=Path, help="a file in which to keep the prepared scans between runs")
    return parser


def in_head(seed: int, case: Case) -> Case:
    image, truth = dressed(seed, case.image, case.truth)
    return Case("mr_dressed", image.astype(np.float32), truth.astype(np.int16))


def load(args: Namespace) -> Library:
    if args.cache and args.cache.exists():
        return Library(*pickle.loads(args.cache.read_bytes()))
    real = [completed(case) for part in FITTED_PARTS for cases in read_sets(args.data, part).values() for case in cases]
    real = [as_tissues(case) if case.kind == "mr_aseg" else case for case in real]
    real += [in_head(seed, case) for seed, case in enumerate(real * 3) if case.kind in ("mr_tissues", "mrisim")]
    heads = [np.array(Image.open(path)).astype(int) for path in sorted(args.data.glob("corpus/heads/*.png"))]
    drawn = args.generated * 2 // 5  # these take far longer to make
    generated = [phantoms.make(seed) for seed in range(drawn)]
    generated += [painting.make(seed, heads) for seed in range(args.generated - drawn)]
    if args.cache:
        args.cache.write_bytes(pickle.dumps((real, generated)))
    return Library(real, generated)
