"""Split each part of a proxy's pattern into reporting and the proxy's own variation.

Only the sum of the two variances shows, so what is unknown is the angle between them. The parts
share one scale of own variation, and the smooth part has a field of its own besides.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from groud.arrays import Floats
from groud.inference.mixture import normalised
from groud.model import priors

_ANGLES = np.pi / 2 * np.sin((np.arange(80) + 0.5) * np.pi / 160) ** 2  # closer at both ends
_SCORES = np.linspace(-3, 3, 13)


@dataclass(frozen=True)
class Splits:
    """Arrays have one entry for each part."""

    weight: Floats  # the fraction of its variance that is reporting
    weight_variance: Floats
    own: Floats  # the variance of the proxy's own
    own_scale: float
    left: float  # the fraction of the mean sd of the unseen reporting that stays unseen


def split(drawn: dict[str, Floats], medians: Floats, drawn_under: float) -> Splits:
    """From draws of each part's sd, made under a PC prior with the mean `drawn_under`.

    `medians` are of the sd of the reporting in each part.
    """
    scales = np.append(priors.PROXY_OWN_SCALE.quantile(_SCORES), priors.PROXY_CLEAN_SCALE)
    prior = np.append((1 - priors.PROXY_CLEAN) * normalised(-(_SCORES**2) / 2), priors.PROXY_CLEAN)
    # The axes: scales, parts, draws and angles.
    total = np.array([*drawn.values()])[..., None] + 1e-4
    scale = np.outer(scales, [priors.PROXY_OWN[name] for name in drawn])
    field = [priors.PROXY_OWN_FIELD * (name == "smooth") for name in drawn]
    scale = np.hypot(scale, field)[..., None, None]
    seen = np.log(total * np.cos(_ANGLES) / medians[:, None, None])
    log_density = np.log(np.gradient(_ANGLES) / np.cos(_ANGLES) / scale) - (
        (seen / priors.PROXY_SEEN_SPREAD) ** 2 / 2 + total * np.sin(_ANGLES) / scale
    )
    evidence = logsumexp(log_density + total / drawn_under, axis=(2, 3)).sum(axis=1)
    states = normalised(evidence + np.log(prior))

    # A draw counts by its variance, as it would in a regression of the reporting on the part.
    variance = (total[..., 0] ** 2).mean(axis=1)
    chance = np.einsum("s,spda,pd->pa", states, normalised(log_density), total[..., 0] ** 2)
    chance /= chance.sum(axis=1, keepdims=True)
    fraction = np.cos(_ANGLES) ** 2
    weight = chance @ fraction
    left = chance @ np.sqrt(fraction * (1 - fraction)) * np.sqrt(variance)
    means = medians * np.exp(priors.PROXY_SEEN_SPREAD**2 / 2)
    return Splits(
        weight=weight,
        weight_variance=chance @ fraction**2 - weight**2,
        own=(1 - weight) * variance,
        own_scale=float(states @ scales),
        left=float(np.linalg.norm(left) / np.linalg.norm(means)),
    )
