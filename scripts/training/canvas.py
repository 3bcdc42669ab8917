"""A seeded grid to draw scenes on."""

import numpy as np
from scipy import fft, ndimage


class Canvas:
    """Random numbers and fields on a grid. Lengths are in the final image's pixels, `zoom` grid steps each."""

    def __init__(self, seed: int, shape: tuple[int, ...], zoom: int = 1) -> None:
        self.random = np.random.default_rng(seed)
        self.ndim, self.size = len(shape), min(shape)
        self.zoom = zoom
        self.shape = tuple(side * self.zoom for side in shape)
        self.points = np.moveaxis(np.indices(self.shape, np.float32), 0, -1) / self.zoom
        self.extent = np.array(shape)

    def even(self, low: float, high: float) -> float:
        return float(self.random.uniform(low, high))

    def scale(self, low: float, high: float) -> float:
        return float(np.exp(self.even(np.log(low), np.log(high))))

    def chance(self, probability: float) -> bool:
        return self.even(0, 1) < probability

    def field(self, size: float, ring: bool = False) -> np.ndarray:
        """Smooth noise of unit variance; with `ring`, of one wavelength, which makes folds."""
        axes = [*(fft.fftfreq(side) for side in self.shape[:-1]), fft.rfftfreq(self.shape[-1])]
        turns = sum((2 * np.pi * size * self.zoom * axis).astype(np.float32) ** 2 for axis in np.ix_(*axes))
        gain = np.exp(-np.minimum(turns, 60) / 2) * (turns**2 if ring else turns > 0)
        noise = fft.irfftn(fft.rfftn(self.random.standard_normal(self.shape, np.float32)) * gain, self.shape)
        return noise / (noise.std() + 1e-20)

    def noise(self, shape: tuple[int, ...], size: float) -> np.ndarray:
        """Of that SD and of some grain. The shape may end in channels."""
        noise = self.blur(self.random.standard_normal(shape, np.float32), self.scale(0.2, 1))
        return noise * size / noise.std()

    def texture(self, largest: float) -> np.ndarray:
        """Grain, granules, fibres, lumps or clouds of unit variance, with features up to about `largest`."""
        size, style = self.scale(0.5, max(largest, 0.7)), self.random.integers(6)
        values = self.field(size)
        if style == 0:
            values = np.maximum(values - self.even(0.6, 1.9), 0) * self.random.choice([-1, 1])
        elif style == 1:
            step = self.random.normal(size=self.ndim)
            step /= np.linalg.norm(step)
            values = sum(np.roll(values, np.rint(step * at).astype(int), range(self.ndim)) for at in range(12))
        elif style == 2:  # lit from one side
            values = np.gradient(np.abs(values) + self.field(2 * size), axis=self.random.integers(self.ndim))
        elif style == 3:
            values += self.field(size * 2.5) + 0.6 * self.field(0.6)
        return (values - values.mean()) / (values.std() + 1e-20)

    def bent(self, labels: np.ndarray, size: float, amount: float) -> np.ndarray:
        places = np.moveaxis(self.warped(size, amount), -1, 0) * self.zoom
        return ndimage.map_coordinates(labels, places, order=0, mode="mirror")

    def blur(self, values: np.ndarray, size: float) -> np.ndarray:
        return ndimage.gaussian_filter(values.astype(np.float32), size * self.zoom, axes=range(self.ndim), truncate=3)

    def depth(self, inside: np.ndarray) -> np.ndarray:
        return ndimage.distance_transform_edt(inside) / self.zoom

    def warped(self, size: float, amount: float) -> np.ndarray:
        return self.points + amount * np.stack([self.field(size) for _ in self.shape], -1)

    def place(self, margin: float = 0.0) -> np.ndarray:
        return self.random.uniform(margin, 1 - margin, self.ndim) * self.extent

    def ellipse(
        self, points: np.ndarray, centre: np.ndarray, radius: float, stretch: float
    ) -> tuple[tuple, np.ndarray]:
        """A box around a randomly turned ellipse, and in it the distance from the centre, 1 at the outline."""
        reach = 1.4 * radius * stretch + 3
        box = tuple(
            slice(max(int((at - reach) * self.zoom), 0), max(int((at + reach) * self.zoom), 0)) for at in centre
        )
        turn = np.linalg.qr(self.random.normal(size=(self.ndim, self.ndim)))[0]
        radii = radius * np.array([stretch, 1 / stretch, 1][: self.ndim])
        return box, np.linalg.norm((points[box] - centre) @ (turn / radii), axis=-1)

    def oval(self, fill: float) -> np.ndarray:
        """The distance from the middle, 1 at the outline of a head or trunk."""
        radii = self.extent / 2 * fill * self.random.uniform(0.85, 1, self.ndim)
        return np.linalg.norm((self.points - self.extent / 2) / radii, axis=-1) + 0.025 * self.field(self.size / 8)
