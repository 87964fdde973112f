"""Lays out a small graph, given as a symmetric matrix of weights. The same graph gets the same picture."""

import numpy as np

from miner.arrays import Floats, Int64s

WIDTH_PX, HEIGHT_PX = 540, 460

_LETTER_PX = 6.8
_ROW_PX = 42  # a dot and the name under it
_ROUNDS = 60


def place(weights: Floats, name_lengths: Int64s) -> Floats:
    """A point for each node, in pixels, with linked nodes close and no name on top of another."""
    points = _fit_distances(_distances(weights))
    half_sizes = np.stack([name_lengths * _LETTER_PX / 2 + 8, np.full(len(points), _ROW_PX / 2)], 1)
    low, high = half_sizes + np.array([0, 12]), np.array([WIDTH_PX, HEIGHT_PX]) - half_sizes
    spread = (points - points.min(0)) / np.maximum(np.ptp(points, axis=0), 1e-3)
    inset = max(0.0, 0.3 - 0.03 * len(points))  # a few nodes would look lost in the corners
    spread = np.where(np.ptp(points, axis=0) < 1e-3, 0.5, inset + spread * (1 - 2 * inset))
    return _separate(low + spread * (high - low), half_sizes, low, high)


def groups(weights: Floats) -> list[int]:
    """Numbers the clusters, by joining the two that raise modularity most for as long as any do."""
    between, group = weights / weights.sum(), np.arange(len(weights))
    while True:
        gains = between - np.outer(between.sum(1), between.sum(1))
        np.fill_diagonal(gains, 0)
        if gains.max() <= 1e-12:
            return [int(number) for number in np.unique(group, return_inverse=True)[1]]
        kept, joined = sorted(np.unravel_index(gains.argmax(), gains.shape))
        between[kept] += between[joined]
        between[:, kept] += between[:, joined]
        between[joined] = between[:, joined] = 0
        group[group == joined] = kept


def _distances(weights: Floats) -> Floats:
    """Shortest paths, where a link is longer between busy nodes, so that their neighbours have room."""
    degrees = np.sqrt((weights > 0).sum(1))
    distances = np.where(weights > 0, degrees[:, None] + degrees, np.inf)
    np.fill_diagonal(distances, 0)
    for via in range(len(distances)):
        distances = np.minimum(distances, distances[:, via, None] + distances[via])
    reached = np.isfinite(distances)
    return np.where(reached, distances, 0.7 * distances[reached].max() + 2)


def _fit_distances(distances: Floats) -> Floats:
    """Stress majorization, from a circle."""
    angles = np.arange(len(distances)) * 2 * np.pi / len(distances)
    points: Floats = np.stack([np.cos(angles), np.sin(angles)], 1) * distances.max()
    pulls = np.divide(1, distances**2, out=np.zeros_like(distances), where=distances > 0)
    inverse = np.linalg.pinv(np.diag(pulls.sum(1)) - pulls, hermitian=True)
    for _ in range(2 * _ROUNDS):
        apart = points[:, None] - points
        stretch = pulls * distances / np.maximum(np.linalg.norm(apart, axis=2), 1e-9)
        points = inverse @ (stretch[..., None] * apart).sum(1)
    return points


def _separate(points: Floats, half_sizes: Floats, low: Floats, high: Floats) -> Floats:
    """Pushes overlapping boxes apart, each pair along the axis that takes the shorter move."""
    order = np.sign(np.subtract.outer(np.arange(len(points)), np.arange(len(points))))[..., None]
    for _ in range(_ROUNDS):
        apart = points[:, None] - points
        overlaps = half_sizes[:, None] + half_sizes - abs(apart)
        colliding = (overlaps > 0).all(2, keepdims=True) & (order != 0)
        if not colliding.any():
            break
        moves = (overlaps + 1) * (overlaps == overlaps.min(2, keepdims=True)) * colliding
        points = np.clip(points + (moves * np.sign(apart + order * 1e-6)).sum(1) / 2, low, high)
    return points
