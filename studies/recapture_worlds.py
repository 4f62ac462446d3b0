"""Simulated populations with overlapping lists, whose true size is known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr, ndtri

import groud

# Only the first two lie within groud's models.
GENERATORS = ("independent", "pairs", "referral", "latent classes", "logit-normal", "copula")


@dataclass(frozen=True)
class World:
    people: pd.DataFrame  # one row per person seen
    lists: list[str]
    areas: pd.DataFrame  # id, population, true, and the number on list a
    graph: groud.Graph


def lattice(side):
    cells = np.arange(side**2).reshape(side, side)
    ids = np.array([f"A{cell:04}" for cell in cells.ravel()])
    starts = np.append(cells[:-1], cells[:, :-1])
    ends = np.append(cells[1:], cells[:, 1:])
    return ids, groud.Graph.from_edges(list(zip(ids[starts], ids[ends], strict=True)))


def field(side, rng):
    """Unit variance: a few waves across the map, and a random share of noise."""
    points = np.indices((side, side)).reshape(2, -1).T / side
    waves = np.cos(points @ rng.normal(0, 4, (2, 8)) + rng.uniform(0, 7, 8)).sum(axis=1) / 2
    smooth = rng.uniform(0.4, 1)
    return np.sqrt(smooth) * waves + np.sqrt(1 - smooth) * rng.normal(size=side**2)


def make_world(generator, lists, side, mean_size, seed):
    rng = np.random.default_rng([seed, lists, side, GENERATORS.index(generator)])
    ids, graph = lattice(side)
    population = np.exp(rng.normal(0, 0.8, side**2))
    risk = population * np.exp(0.3 * field(side, rng))
    true = rng.poisson(mean_size * risk / risk.mean())
    by_area = logit(rng.uniform(0.3, 1.3, lists) / max(lists, 3))
    by_area = by_area + rng.uniform(0.2, 0.6) * field(side, rng)[:, None]
    by_area += rng.uniform(0, 0.5) * np.column_stack([field(side, rng) for _ in range(lists)])
    area = np.repeat(np.arange(side**2), true)
    on = marks(generator, by_area[area], rng)
    names = list("abcdefghij"[:lists])
    people = pd.DataFrame(on.astype(int), columns=names).assign(id=ids[area])[on.any(axis=1)]
    areas = pd.DataFrame({"id": ids, "population": 1e4 * population, "true": true})
    return World(people, names, areas.assign(a=np.bincount(area, on[:, 0], side**2)), graph)


def unlink(people, lists, rows, only=None):
    """Those rows' records as if they were never linked: all of them, or one list's to the rest."""
    sides = [[only], [it for it in lists if it != only]] if only else [[it] for it in lists]
    parts = [people[rows].assign(**{it: 0 for it in lists if it not in side}) for side in sides]
    people = pd.concat([people[~rows], *parts], ignore_index=True)
    return people[people[lists].any(axis=1)]


def marks(generator, log_odds, rng):
    people, lists = log_odds.shape
    chance = rng.random(log_odds.shape)
    if generator == "pairs":  # log-linear, with up to half of the pairs dependent
        every = (np.arange(2**lists)[:, None] >> np.arange(lists)) & 1
        chosen = rng.choice(lists * (lists - 1) // 2, rng.integers(1, lists**2 // 4 + 1), False)
        scores = log_odds @ every.T + rng.gumbel(size=(people, len(every)))
        for first, second in np.transpose(np.triu_indices(lists, 1))[chosen]:
            scores += rng.normal(0.5, 0.6) * every[:, first] * every[:, second]
        return every[scores.argmax(axis=1)] > 0
    if generator == "latent classes":  # two or three, each with its own chance on every list
        classes = rng.integers(2, 4)
        shifts = rng.normal(0, 0.8, (classes, 1)) + rng.normal(0, 0.6, (classes, lists))
        log_odds = log_odds + shifts[rng.choice(classes, people, p=rng.dirichlet([3] * classes))]
    if generator == "logit-normal":  # lists differ in how much they favour the easily found
        loadings = rng.uniform(0.5, 1.3) * rng.uniform(0.6, 1.4, lists)
        log_odds = log_odds + rng.normal(size=(people, 1)) * loadings
    if generator == "copula":  # two traits, on the probit scale
        loadings = np.array([rng.uniform(0.2, 0.6, lists), rng.uniform(-0.5, 0.5, lists)])
        own = np.sqrt(1 - (loadings**2).sum(axis=0)) * ndtri(chance)
        chance = ndtr(rng.normal(size=(people, 2)) @ loadings + own)
    on = chance < expit(log_odds)
    if generator == "referral":  # two lists each pass some of their people on to another
        for _ in range(2):
            source, target = rng.choice(lists, 2, replace=False)
            on[:, target] |= on[:, source] & (rng.random(people) < rng.uniform(0.1, 0.4))
    return on
