"""Time teaching on a megapixel, and score it, beside a random forest on multiscale filters, as in ilastik."""

import argparse
import time

import numpy as np
from scipy import ndimage
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

import imgclust
from scripts.figures.teaching import draw_well


class Forest:
    """100 trees on intensity, edges and texture at sigmas 1 to 16. Both steps use all cores."""

    def __init__(self, image):
        self.features = multiscale_basic_features(image, sigma_min=1, sigma_max=16)

    def learn(self, marks):
        return RandomForestClassifier(100, n_jobs=-1, random_state=0).fit(self.features[marks > 0], marks[marks > 0])

    def classify(self, trees):
        return trees.predict(self.features.reshape(-1, self.features.shape[-1])).reshape(self.features.shape[:2])


def strokes(classes, rows):
    """Some rows of the truth, away from its borders."""
    marks = np.zeros_like(classes)
    marks[rows] = (classes * (ndimage.minimum_filter(classes, 5) == ndimage.maximum_filter(classes, 5)))[rows]
    return marks


def dice(found, classes):
    return np.mean([2 * (found[classes == v] == v).sum() / ((found == v).sum() + (classes == v).sum()) for v in (2, 3)])


def timed(function):
    wall, cpu = time.perf_counter(), time.process_time()
    result = function()
    return result, f"{time.perf_counter() - wall:.2f} s ({time.process_time() - cpu:.2f} CPU s)"


def compare(name, make, side):
    count = side**2 // 2500
    image, classes, _ = draw_well(0, count, side)
    other, other_classes, _ = draw_well(1, count, side)
    darker = draw_well(1, count, side, exposure=0.6)[0]
    rows = np.linspace(0, side, 6)[1:-1].astype(int)
    teacher = make(image)
    teacher.classify(teacher.learn(strokes(classes, rows[:-1])))
    marks = strokes(classes, rows)
    (model, same), new_mark = timed(lambda: (model := teacher.learn(marks), teacher.classify(model)))
    found, applying = timed(lambda: make(other).classify(model))
    scores = dice(same, classes), dice(found, other_classes), dice(make(darker).classify(model), other_classes)
    return f"| {name} | {new_mark} | {applying} | {' | '.join(f'{each:.2f}' for each in scores)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=1024)
    side = parser.parse_args().side
    compare("to compile", imgclust.Teacher, 256)
    print("| | a new mark | another image | Dice, marked image | another | at 0.6 of the exposure |")
    print("| --- " * 6 + "|")
    print(compare("imgclust", imgclust.Teacher, side), flush=True)
    print(compare("forest", Forest, side))


if __name__ == "__main__":
    main()
