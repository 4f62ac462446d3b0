"""The paragraph on methods, in the voice of a paper."""

from groud.errors import counted
from groud.publication import Publication
from groud.report.prose import scope
from groud.settings.model import rate_in_words

CITATION = (
    "Wu, D., Jiang, H. and Xie, Y. (2025). Graph-Based Prediction Models for Data Debiasing. "
    "arXiv:2504.09348."
)
_CITED = "(Wu, Jiang and Xie, 2025)"


def methods_paragraph(publication: Publication) -> str:
    opening = (
        f"Counts for {scope(publication)}{',' if len(publication.periods) > 1 else ''} were "
        f"{'corrected' if publication.has_level else 'examined'} for {publication.subject} "
        f"with groud {publication.versions['groud']}"
    )
    describe = _paper if publication.method == "paper" else _calibrated
    sentences = [publication.own.methods] if publication.own else describe(publication, opening)
    if publication.standard and publication.has_level:
        sentences.append(
            f"Rates per head were directly standardised to {publication.standard} in each draw. "
            "Their intervals express doubt about the true counts, not chance variation in them."
        )
    if publication.rows.withheld.any():
        sentences.append(f"Counts below {publication.suppress_below:,} are withheld.")
    if not publication.converged:
        sentences.append("The fit did not converge.")
    return " ".join(sentences)


def _paper(publication: Publication, opening: str) -> list[str]:
    smoothness, regression = publication.details["lambdas"]
    chosen = ", chosen from the data" if publication.model["lambdas"] == "auto" else ""
    least, greatest = publication.model["bounds"]
    return [
        f"{opening}, by the GROUD method {_CITED}.",
        f"The logarithm of the true count was drawn towards {_specification(publication)}.",
        "What the covariates left unexplained was attributed to reporting bias, which was held "
        f"between {least:g} and {greatest:g} and taken to be smooth over {_graph(publication)} "
        f"(λ1 = {smoothness:.3g}, λ2 = {regression:.3g}{chosen}).",
        _level(publication),
        "The method gives no intervals.",
    ]


def _calibrated(publication: Publication, opening: str) -> list[str]:
    model = publication.model
    sentences = [
        f"{opening}, by its calibrated method, which builds on GROUD {_CITED}.",
        f"Reported counts were modelled as Poisson, using {_specification(publication)}, a term "
        f"that is smooth over {_graph(publication)}, and a local term.",
    ]
    if publication.strata:
        sentences.append(
            f"The strata of {' and '.join(publication.strata_columns)} were fitted jointly, each "
            "with its own level and with a spatial pattern that they partly share."
        )
    if model["reporting"]:
        sentences.append(f"The share reported also depended on {model['reporting']}.")
    if model.get("proxy"):
        sentences.append(
            f"A second count, {model['proxy']}, was modelled as arising from the true cases, with "
            "spatial variation of its own, and informed how the share reported differs."
        )
    if publication.anchors:
        sentences.append(
            "The anchors also informed how that share varies with the covariates, the areas' size "
            "and the graph, under shrinkage priors and with heavy-tailed local noise."
        )
    if model["share"] is None:
        sentences.append(
            "The shares of the smooth and local terms that are due to reporting were uncertain, "
            + (
                f"with a prior that the {'proxy' if model.get('proxy') else 'anchors'} updated."
                if publication.anchors > 1 or model.get("proxy")
                else "and rest on a prior."
            )
        )
    else:
        smooth, local = model["share"]
        sentences.append(
            f"It was assumed that {smooth:.0%} of the smooth term and {local:.0%} of the local "
            "term are due to reporting."
        )
    return [
        *sentences,
        _level(publication),
        f"Equal-tailed {100 * publication.confidence:g}% intervals come from "
        f"{model['draws']:,} joint draws of an approximate posterior (seed {model['seed']}).",
    ]


def _specification(publication: Publication) -> str:
    formula, exposure = publication.model["formula"], publication.model["exposure"]
    return f"the formula “{formula}”" + (f" with {exposure} as the exposure" if exposure else "")


def _graph(publication: Publication) -> str:
    graph = f"a graph of {counted(len(publication.places.links), 'link')} between areas"
    return f"time and over {graph}" if len(publication.periods) > 1 else graph


def _level(publication: Publication) -> str:
    rate, evidence = publication.model["rate"], []
    if publication.anchors:
        evidence.append(f"outside evidence ({counted(publication.anchors, 'anchor')})")
    if rate is not None:
        stated = rate_in_words(rate)
        evidence.append(f"an assumed ratio of reported to true counts of {stated}")
    if ratio := publication.model.get("proxy_ratio"):
        missed = publication.model.get("proxy_missed_ratio")
        differing = f", and {rate_in_words(missed)} if it was missed" if missed else ""
        evidence.append(
            f"the second count, assumed to be {rate_in_words(ratio)} per case{differing}"
        )
    source = {
        "covariates": "it follows from a formula without an intercept, and depends on the units "
        "of the covariates",
        "bounds": "it follows only from the bounds on the bias",
        "least-correction": "the smallest correction that fits was taken",
        "none": "no outside evidence was supplied, so only relative shares reported are given",
    }.get(publication.level_from, f"it was set by {' and '.join(evidence)}")
    return f"Counts alone do not identify the overall level of reporting; {source}."
