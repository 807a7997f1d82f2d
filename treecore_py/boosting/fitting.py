"""A whole fit: bin the rows, let held-out ones choose the number of rounds, and keep the model."""

from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np

from treecore.sampling import seed_at
from treecore_py.boosting.losses import Loss
from treecore_py.boosting.rounds import Course, HistogramRounds, KeyedRounds, Rounds
from treecore_py.boosting.settings import Settings
from treecore_py.boosting.shares import HeldOut, Place, in_process
from treecore_py.boosting.stopping import held_out_parts, rate_after, run_until_stale
from treecore_py.data.batches import Batched
from treecore_py.data.encoded import Encoded
from treecore_py.growth.binning import Binning
from treecore_py.growth.limits import Limits
from treecore_py.growth.predictors import Predictors
from treecore_py.growth.progress import Progress
from treecore_py.model.model import Model

UNVALIDATED_ROUNDS = 100  # for a table too small to hold any rows out
THIN_SHARE = 0.1  # a stored cell costs a histogram about as much as ten bytes do


class Validation(NamedTuple):
    table: Encoded
    y: np.ndarray
    weights: np.ndarray | None


class Plan(NamedTuple):
    settings: Settings
    limits: Limits
    groups: np.ndarray | None
    seed: int
    n_threads: int


class Outcome(NamedTuple):
    model: Model
    n_rounds: int
    losses: np.ndarray
    cuts: np.ndarray | None  # by round, where they move


def boost(
    predictors: Predictors,
    y: np.ndarray,
    weights: np.ndarray | None,
    loss: Loss,
    validation: Validation | None,
    plan: Plan,
) -> Outcome:
    settings, n_train = plan.settings, len(y)
    tables, binned = [predictors.inputs.table], [predictors.table]
    if validation is not None:
        tables.append(validation.table)
        binned.append(predictors.widen(validation.table))
        y = np.concatenate([y, validation.y])
    y = loss.rescale(y, n_train)
    with _placed(predictors, binned, y, plan) as place:
        subsample = float(settings.parameters["subsample"])
        course = Course(predictors, tables, place, y, loss, plan.limits, subsample, plan.groups)
        rounds, n_rounds, losses = _run(course, weights, validation, plan)
        cuts = np.array(rounds.cuts[:n_rounds]) if loss.kernel == "ordinal" else None
        return Outcome(rounds.model(n_rounds), n_rounds, losses * loss.error_unit(), cuts)


def _placed(
    predictors: Predictors, tables: list[Encoded], y: np.ndarray, plan: Plan
) -> AbstractContextManager[Place]:
    """Bin the rows where the training rows are."""
    remote = isinstance(tables[0], Batched) and tables[0].source.remote
    binning = Binning.learn(
        predictors.schema,
        tables[0],
        plan.settings.max_bins,
        plan.n_threads,
        thin_share=0 if remote else THIN_SHARE,  # the workers' histograms must all have one layout
        fewest=plan.limits.min_samples_leaf,
    )
    if remote:
        from treecore_py.large.remote import on_workers  # needs Dask

        return on_workers(binning, tables, predictors.directions, y)
    return in_process(binning, tables, predictors.directions, y, plan.n_threads)


def _run(
    course: Course, weights: np.ndarray | None, validation: Validation | None, plan: Plan
) -> tuple[Rounds, int, np.ndarray]:
    settings, predictors = plan.settings, course.predictors
    keyed = len(predictors.directions) == 0 or any(search is not None for search in predictors.searches())
    start = KeyedRounds if keyed else HistogramRounds
    n_train, n_rounds, losses = predictors.table.n_rows, settings.most_rounds, np.zeros(0)
    parts, judged = [], np.ones(len(course.y))
    judged[:n_train] = 1 if weights is None else weights
    if validation is not None:
        parts = [np.arange(n_train, len(course.y))]
        judged[n_train:] = 1 if validation.weights is None else validation.weights / validation.weights.max()
    elif settings.stops:
        parts = held_out_parts(course.y, seed_at(plan.seed, -1), settings.fraction, settings.n_parts)
        n_rounds = n_rounds if parts else min(n_rounds, UNVALIDATED_ROUNDS)
    trials = []
    for number, rows in enumerate(parts):
        learning = judged.copy()
        learning[rows] = 0
        trials.append(start(course, learning, plan.seed + number, HeldOut(rows, judged[rows])))
    del judged
    if trials:
        losses = run_until_stale(trials, settings)
        n_rounds = int(np.argmin(losses)) + 1 if settings.stops else n_rounds
        if not settings.refits:
            return trials[0], n_rounds, losses
        n_rounds = round(n_rounds * (1 + settings.fraction / 2))  # more rows bear more rounds
        trials.clear()
    rounds = start(course, weights, plan.seed, None)
    with Progress(n_rounds, settings.verbose, "round") as progress:
        for done in range(n_rounds):
            rounds.advance(rate_after(losses[:done], settings))
            progress.advance()
    return rounds, n_rounds, losses
