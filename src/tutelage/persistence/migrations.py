"""Bringing the contents of an older file up to the current format, one version at a time.

A migration takes and returns plain data, and imports nothing of the model, so it stays right
however the model changes. It writes out the constants that its old format left unsaid.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tutelage.persistence.fields import ReadArray, decode

Tree = dict[str, Any]


def migrate(contents: Tree, version: int, read_array: ReadArray) -> Tree:
    """From the JSON of a file of any version to the current format's tree, with its arrays."""
    tree: Tree = decode(_mark_arrays_of_1(contents) if version == 1 else contents, read_array)
    for migration in _MIGRATIONS[version - 1 :]:
        tree = migration(tree)
    return tree


# Format 1 wrote an array as a bare number, or as a list of labels, under one of these keys.
_ARRAY_KEYS_1 = {
    *("values", "inputs", "cuts", "pivots", "log_scales", "loadings", "private", "means"),
    *("covariances", "measured", "centres", "weights", "inverse_deviations", "coded_columns"),
    *("codes", "frequencies", "embeddings", "ranges", "limits", "input_relevance", "labelled"),
    *("labels", "unlabelled", "tasks", "length_scales", "correlation", "expert_weights"),
    *("gate_weights", "bounds"),
}
_SETTINGS_1 = {
    "most_read": 4_096,
    "least_read": 256,
    "read_cells": 2**18,
    "em_tolerance": 1e-3,
    "em_steps": 50,
    "median_prior_rows": 5.0,
    "fading_rows": 10.0,
    "least_part": 0.0,
    "few_sources": 32,
    "least_weight": 1e-12,
    "light_share": 0.05,
    "heavy_weight": 0.2,
    "most_averaged": 16,
    "many_sources": 256,
    "sampled_sources": 48,
    "small_task": 0,
    "most_conditioned": 128,
    "least_conditioned": 8,
    "conditioning_work": 20_000,
    "many_labels": 10**9,
    "evidence_power": 0.0,
    "tempering_labels": 1.0,
    "ep_tolerance": 1e-3,
    "ep_sweeps": 50,
    "most_unlabelled": 1_024,
}


def _mark_arrays_of_1(tree: Any, key: str = "") -> Any:
    if key in _ARRAY_KEYS_1 and type(tree) is int:
        return {"array": tree}
    if key == "values" and isinstance(tree, list):
        return {"objects": tree}
    if isinstance(tree, dict):
        return {name: _mark_arrays_of_1(value, name) for name, value in tree.items()}
    return [_mark_arrays_of_1(item) for item in tree] if isinstance(tree, list) else tree


def _from_1_to_2(model: Tree) -> Tree:
    engine, published = model["engine"], model["estimator"] == "CMTMCClassifier"
    return {
        "estimator": model["estimator"],
        "parameters": model["parameters"],
        "table": _table_1(model["vocabulary"]),
        "engine": {**engine, "kind": "cmtmc"} if published else _engine_1(engine),
    }


def _table_1(vocabulary: Tree) -> Tree:
    columns: Tree = {**vocabulary["schema"], "exposure": None, "measurements": []}
    columns["features"] = [_column_1(column) for column in columns.pop("columns")]
    return {
        "columns": columns,
        "encoder": {**vocabulary["encoder"], "farthest": 50.0},
        "tasks": vocabulary["tasks"],
        "outcome": {**vocabulary["classes"], "kind": "classes"},
        "ignores_task": vocabulary["ignores_task"],
        "only_task": None,
    }


def _column_1(column: Tree) -> Tree:
    return {
        **column,
        "ordered": False,
        "rare_levels": [],
        "closed": 0 < len(column["levels"]) < 64,  # a full list may have left some out
        "range": None,
        "notation": {"unit": None, "decimal": None, "date_order": None},
    }


def _engine_1(engine: Tree) -> Tree:
    context, gate, norms = engine["context"], engine["gate"], {**engine["norms"]}
    members = [{"experts": _experts_1(engine["experts"]), "context": None}]
    weights = np.ones(1)
    if context is not None:
        centring = {"measured": context["measured"], "centres": context["centres"]}
        members.append({"experts": _experts_1(context["experts"]), "context": centring})
        weights = np.array([1 - context["weight"], context["weight"]], dtype=float)
    if gate is not None:
        none = {"inputs": np.empty(0, dtype=np.int64), "cuts": np.empty(0)}
        gate = {**gate, "basis": _basis_1(gate["basis"], none), "temperature": 1.0}
    # All the weight is the gated experts', and a row alone has no context.
    batch, alone = (np.outer(own, [1.0, 0.0]) for own in (weights, np.eye(len(weights))[0]))
    summary = {**norms.pop("profiler"), "farthest": 12.0, "share_height": 4.0}
    return {
        "kind": "meta-gp",
        "ensemble": {
            "members": [{**member, "population": None} for member in members],
            "weights": {"known": weights, "batch": batch, "alone": alone},
            "gate": gate,
            "settings": _SETTINGS_1,
        },
        "novelty": {**norms, "summary": summary, "sizes": np.array([1, 4, 16, 64, 256])},
        "input_relevance": engine["input_relevance"],
        "convergence": engine["convergence"],
        "reference_rows": np.empty((0, len(engine["input_relevance"]))),
        "source_sizes": np.empty(0, dtype=np.int64),
        "source_offsets": np.empty(0),
        "adapted": [_adaptation_data_1(kept) for kept in engine["kept"]],
        "fixed": None,
    }


def _adaptation_data_1(kept: Tree) -> Tree:
    labels = np.multiply(kept["labels"], 1.0)
    ids = {
        f"{rows}_ids": np.zeros(len(kept[rows]), np.int64) for rows in ("labelled", "unlabelled")
    }
    return {**kept, **ids, "labels": labels, "offsets": np.zeros_like(labels)}


def _experts_1(experts: Tree) -> Tree:
    tasks = len(experts["posteriors"][0]["means"])
    return {
        "basis": _basis_1(experts["basis"], experts["steps"]),
        "likelihood": {"kind": "probit", "sharpness": 1.0},
        "posteriors": [_posterior_1(posterior) for posterior in experts["posteriors"]],
        "dispersions": {"logs": np.zeros(tasks), "centre": 0.0, "spread": 0.0},
    }


def _posterior_1(posterior: Tree) -> Tree:
    """Every covariance was held whole."""
    tasks, size = np.shape(posterior["means"])
    covariances = {
        "ranks": np.zeros(tasks, dtype=np.int64),
        "whole": posterior["covariances"],
        "factors": np.empty((0, size)),
        "shared": np.empty((0, size * size)),
    }
    return {**posterior, "covariances": covariances}


def _basis_1(basis: Tree, steps: Tree) -> Tree:
    return {
        "kind": "kernel",
        "inducing_points": basis["pivots"],
        "log_scales": basis["log_scales"],
        "intercept_scale": basis["offset"],
        "thresholds": {**steps, "height": 2.0},
        "jitter": 1e-5,
    }


# Format 2 took a task never to change. So slight a chance moves only an answer that was far wrong.
_SETTINGS_2 = {
    "hides_rows": False,
    "copy_level": 1.0,
    "change_chance": 1e-9,
    "change_deviation": 1.0,
    "change_reach": 0.0,
    "pooled_weight": 0.0,
    "most_in_batch": 10**9,
}


# Nor did it average over a gap.
_GAPS_2 = {
    "columns": np.empty(0, dtype=np.int64),
    **dict.fromkeys(("heights", "rates", "means", "deviations"), np.empty(0)),
    **dict.fromkeys(("quantiles", "loadings"), np.empty((0, 1))),
    "years": 0.0,
    "outlook": None,
}


def _from_2_to_3(model: Tree) -> Tree:
    model = {**model, "table": _table_2(model["table"])}
    if model["estimator"] == "CMTMCClassifier":  # Its gate had the experts' amplitude.
        posterior = model["engine"]["posterior"]
        posterior = {**posterior, "gate_amplitude": posterior["amplitude"]}
        return {**model, "engine": {**model["engine"], "posterior": posterior}}
    engine, table = model["engine"], model["table"]
    outcome = table["outcome"]
    adapted = [{**data, "calls": np.zeros_like(data["labelled_ids"])} for data in engine["adapted"]]
    if outcome["kind"] == "numbers":
        adapted = [{**data, "labels": _decoded_2(outcome, data["labels"])} for data in adapted]
        outcome = _numbers_2(outcome)
    elif outcome["kind"] == "counts":
        outcome = {**outcome, "highest": 40.0}
    summary = {**engine["novelty"]["summary"], "dates": np.empty(0, dtype=np.int64)}
    if (fixed := engine["fixed"]) is not None:
        reading = {**fixed["reading"], "twin": 0.0, "unmeasured": np.empty(0, dtype=np.int64)}
        engine = {**engine, "fixed": {**fixed, "reading": reading, "baselines": np.empty(0)}}
    return {
        **model,
        "parameters": {**model["parameters"], "reading": "batch"},
        "table": {**table, "outcome": outcome},
        "engine": {
            **engine,
            "ensemble": _ensemble_2(engine["ensemble"]),
            "adapted": adapted,
            "gaps": _GAPS_2,
            "novelty": {**engine["novelty"], "summary": summary},
            "parents": None,
            "repeats": None,
        },
    }


def _table_2(table: Tree) -> Tree:
    columns, encoder = {**table["columns"], "parents": []}, table["encoder"]
    for role in ("features", "measurements"):
        columns[role] = list(map(_column_2, columns[role]))
    plain = {"derived": None, "at_gap": 0.0, "doubts_gap": False, "doubts_other": False}
    encoder = {**encoder, "inputs": [{**one, **plain, "usual_at": []} for one in encoder["inputs"]]}
    return {**table, "columns": columns, "encoder": encoder}


def _column_2(column: Tree) -> Tree:
    """The levels that had no indicator were listed apart."""
    column = {**column, "coded": False, "names_tasks": False}
    column["notation"] = {**column["notation"], "zoned": None}
    column["levels"] = [*column["levels"], *column.pop("rare_levels")]
    return column


def _numbers_2(outcome: Tree) -> Tree:
    """Its Yeo-Johnson transform becomes knots, so close that they follow it to a part in 10⁵."""
    is_line = outcome["power"] == 1 or not outcome["spread"]
    scores = np.array([-1.0, 1.0]) if is_line else np.arange(-4_096, 4_097) / 256
    knots = {"scores": scores, "values": _decoded_2(outcome, scores)}
    return {
        "kind": "numbers",
        "transform": {**knots, "has_floor": False, "has_ceiling": False},
        "log_rate": 0.0,
        "exposure_slope": 0.0,
        "exposure_power": 1.0,
        "wild_shares": np.zeros(2),
        "wild_means": np.zeros(2),
    }


def _decoded_2(outcome: Tree, scores: Any) -> Any:
    """±((1 + p |t|)^(1 / p) − 1), where p is the power above zero and 2 − power below."""
    t, power = outcome["mean"] + outcome["deviation"] * np.asarray(scores), outcome["power"]
    p = np.maximum(np.where(t >= 0, power, 2 - power), 1e-9)
    with np.errstate(all="ignore"):
        unscaled = np.sign(t) * np.expm1(np.minimum(np.log1p(p * np.abs(t)) / p, 70.0))
        return np.clip(outcome["centre"] + outcome["spread"] * unscaled, -1e300, 1e300)


def _ensemble_2(ensemble: Tree) -> Tree:
    gate = ensemble["gate"]
    return {
        "members": [
            {**member, "experts": _experts_2(member["experts"])} for member in ensemble["members"]
        ],
        "weights": {**ensemble["weights"], "reading_gain": 0.0},
        "gate": gate and {**gate, "twins": None},
        "settings": {**ensemble["settings"], **_SETTINGS_2},
        "noise": {
            "terms": np.empty(0, dtype=np.int64),
            "cuts": np.empty(0),
            "weights": np.zeros(1),
        },
    }


def _experts_2(experts: Tree) -> Tree:
    likelihood, posteriors = experts["likelihood"], list(map(_posterior_2, experts["posteriors"]))
    if likelihood["kind"] == "normal":
        likelihood = {**likelihood, "kind": "interval"}
    elif likelihood["kind"] == "softmax":
        likelihood = {**likelihood, "scale": 1.0}
    return {**experts, "likelihood": likelihood, "posteriors": posteriors}


def _posterior_2(posterior: Tree) -> Tree:
    """The loadings were taken as known, each task had its own factor, and Cov(u) was in blocks."""
    (tasks, rank), size = np.shape(posterior["prior"]["loadings"]), np.shape(posterior["means"])[1]
    held = {**posterior["covariances"]}
    ranks, blocks, factor = held["ranks"], held.pop("shared"), np.empty((0, rank * size))
    if np.size(blocks):
        covariance = np.reshape(blocks, (rank, rank, size, size)).swapaxes(1, 2)
        variances, axes = np.linalg.eigh(covariance.reshape(rank * size, -1))
        factor = (axes * np.sqrt(np.maximum(1 - variances, 0.0))).T
    covariances = {
        **held,
        "firsts": np.where(ranks == 0, np.cumsum(ranks == 0) - 1, np.cumsum(ranks) - ranks),
        "amounts": np.ones(tasks),
        "shared_means": np.zeros((rank, size)),
        "shared_factor": factor,
    }
    prior = {**posterior["prior"], "doubts": np.zeros((tasks, rank, rank))}
    return {**posterior, "prior": prior, "covariances": covariances}


# The first takes format 1 to 2, and so on.
_MIGRATIONS: list[Callable[[Tree], Tree]] = [_from_1_to_2, _from_2_to_3]
