"""What the codec's lanes buy: the core of the finish, a learning predictor on 32 taps, with lanes and with loops."""

import time

import numpy as np

from codec.format.lanes import gather, load, store, total
from imgclust.jit import kernel

TAPS, WIDTH = 32, 1024


@kernel
def with_lanes(samples, offsets, weights):
    for pixel in range(-offsets.min(), samples.size):
        steps = gather(None, samples, pixel, offsets, 0, TAPS) - samples[pixel - 1]
        old = load(weights, 0, TAPS)
        miss = samples[pixel] - samples[pixel - 1] - (total((old >> 8) * steps) >> 14)
        store(weights, 0, old + steps * np.sign(miss))


@kernel
def with_loops(samples, offsets, weights):
    steps = np.empty(TAPS, np.int32)
    for pixel in range(-offsets.min(), samples.size):
        dot = np.int32(0)
        for tap in range(TAPS):
            steps[tap] = samples[np.uint64(pixel + offsets[tap])] - samples[pixel - 1]
        for tap in range(TAPS):
            dot = np.int32(dot + np.int32((weights[tap] >> 8) * steps[tap]))
        sign = np.int32(np.sign(samples[pixel] - samples[pixel - 1] - (dot >> 14)))
        for tap in range(TAPS):
            weights[tap] += steps[tap] * sign


def main():
    samples = np.random.default_rng(0).integers(256, size=WIDTH * WIDTH, dtype=np.int32)
    offsets = (-WIDTH * (1 + np.arange(TAPS) // 8) + np.arange(TAPS) % 8 - 4).astype(np.int32)
    learnt = []
    for function in with_lanes, with_loops:
        times = []
        for _ in range(5):
            weights, start = np.zeros(TAPS, np.int32), time.process_time()
            function(samples, offsets, weights)
            times.append(time.process_time() - start)
        learnt.append(weights)
        print(f"{function.__name__}: {min(times) / samples.size * 1e9:.1f} ns a sample")
    assert np.array_equal(*learnt)


if __name__ == "__main__":
    main()
