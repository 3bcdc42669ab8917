"""Scenes whose regions no method could mistake, and a reader for the tables."""

import csv

import numpy as np


def rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def cells(path, name):
    return [row[name] for row in rows(path)]


def squares():
    """A region on the border, a speck, a ring and a block, with sparse numbers."""
    labels = np.zeros((64, 96), np.uint16)
    labels[0:12, 4:16], labels[30:34, 8:12], labels[20:44, 30:54], labels[20:50, 66:86] = 1, 2, 7, 300
    labels[28:36, 38:46] = 0
    return labels


def drawing(labels):
    return np.where(labels, 200, 20).astype(np.uint8)
