"""Both steps for PyMC, from `peers.specification`. `whole_model.R` is the same for NIMBLE."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from studies import nuts_model

GROUPS = {
    "coefficients": ["beta"],
    "standard deviations": ["smooth_sd", "local_sd", "score"],
    "expected true counts": ["log_true"],
    "the overall rate": ["overall"],
}


def build(counts, given):
    size, left = len(given["y"]), np.repeat(np.arange(len(given["y"])), given["num"])
    with nuts_model.build(counts, centred="both") as model:
        smooth, log_mean = model["smooth"], model["log_mean"]
        local = log_mean - given["offset"] - given["X"] @ model["beta"] - smooth
        score = pm.Normal("score", shape=len(given["prior_sd"]) + 1)
        score = np.sqrt(given["tie"]) * score[-1] + np.sqrt(1 - given["tie"]) * score[:-1]
        exponential = -pt.log(pt.erfc(score / np.sqrt(2)) / 2)
        sd = np.array(given["prior_sd"]) * pt.where(np.array(given["is_fixed"]), 1, exponential)

        field = pm.ZeroSumNormal("field", sigma=1e3, shape=size, initval=np.zeros(size))
        steps = field[left] - field[given["adj"] - 1]
        pm.Potential("rate car", -(given["weights"] * steps**2).sum() / 4)
        shares = pm.MvNormal("shares", given["share_mean"], given["share_cov"])
        tails = pm.NormalMixture(
            "tails", given["tail_weights"], 0, given["tail_scales"], shape=size
        )
        units = pm.Normal("units", shape=given["D"].shape[1]) * sd[given["term_of"] - 1]
        varying = (
            given["base"]
            + (pt.stack([smooth, local], axis=1) + given["share_offset"]) @ shares
            + given["D"].astype(float) @ units
            + sd[0] * field
            + sd[1] * tails
            + sd[2] * given["small"] * pm.Normal("small", shape=size)
            + sd[3] * given["unusual"] * pm.Normal("unusual", shape=size)
        )
        # The level is that of the reports' weighted mean, which the stated range all but fixes.
        weights = given["y"] / given["y"].sum()
        away = pm.Normal("level", 0, 20, initval=0.1) - varying + weights @ varying
        bent = pt.maximum(away + given["bend"], 0) ** 2 / (4 * given["bend"])
        log_true = pm.Deterministic(
            "log_true", log_mean + pt.where(away > given["bend"], away, bent)
        )
        overall = pm.Deterministic(
            "overall", pt.log(pt.exp(log_mean).sum() / pt.exp(log_true).sum())
        )
        pm.Normal("stated", overall, given["stated_sd"], observed=given["stated"])
    return model
