"""Split each part of a proxy's pattern into reporting and the proxy's own variation.

Only the sum of the two variances shows, so what is unknown is the angle between them. The parts
share one scale of own variation: a proxy that is clean from area to area is likely clean overall.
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
    left: float  # the fraction of the unseen terms' mean sd that stays unseen


def split(
    drawn: dict[str, Floats], medians: Floats, steepness: float, drawn_under: float
) -> Splits:
    """From draws of each part's sd. `medians` are of its sd in the rate's predictor."""
    sds = np.array([*drawn.values()])
    total = sds[None, :, :, None] + 1e-4  # own scales × parts × draws × angles
    scales = np.append(priors.PROXY_OWN_SCALE.quantile(_SCORES), priors.PROXY_CLEAN_SCALE)
    prior = np.append((1 - priors.PROXY_CLEAN) * normalised(-(_SCORES**2) / 2), priors.PROXY_CLEAN)
    scale = np.outer(scales, [priors.PROXY_OWN[name] for name in drawn])[..., None, None]
    seen = np.log(total * np.cos(_ANGLES) / (steepness * medians[:, None, None]))
    log_density = -((seen / priors.PROXY_SEEN_SPREAD) ** 2) / 2 - np.log(np.cos(_ANGLES))
    log_density = log_density - total * np.sin(_ANGLES) / scale - np.log(scale)
    log_density += np.log(np.gradient(_ANGLES))
    # The draws were made under a PC prior with that mean, which must not count as evidence.
    evidence = logsumexp(log_density + total / drawn_under, axis=(2, 3)).sum(axis=1)
    of_scale = normalised(evidence + np.log(prior))
    chance = np.tensordot(of_scale, normalised(log_density), 1)

    variance = (sds**2).mean(axis=1) + 1e-12
    chance = (chance * total[0] ** 2).sum(axis=1)
    chance /= chance.sum(axis=1, keepdims=True)
    fraction = np.cos(_ANGLES) ** 2
    weight = chance @ fraction
    left = chance @ np.sqrt(fraction * (1 - fraction)) * np.sqrt(variance) / steepness
    growth = np.exp(priors.PROXY_SEEN_SPREAD**2 / 2)  # from a median to a mean
    return Splits(
        weight=weight,
        weight_variance=chance @ fraction**2 - weight**2,
        own=(1 - weight) * variance,
        own_scale=float(of_scale @ scales),
        left=float(np.linalg.norm(left) / np.linalg.norm(medians * growth)),
    )
