"""How many rounds to run: held-out rows say when the loss has stopped falling."""

from collections.abc import Sequence

import numpy as np

from treecore.sampling import uniforms
from treecore_py.boosting.rounds import Rounds
from treecore_py.boosting.settings import Settings
from treecore_py.growth.progress import Progress

LEAST_PROGRESS = 2e-4  # of all that the loss has fallen: a smaller fall is no reason to go on
SURE_SHARE = 0.3  # of the first round's loss: below it, the learning rate rises in proportion


def dealing_order(y: np.ndarray, seed: int) -> np.ndarray:
    """The rows sorted by target, ties at random. Dealt out in turn, they give parts that are all alike."""
    shuffled = np.argsort(uniforms(seed, 0, len(y)))
    return shuffled[np.argsort(y[shuffled], kind="stable")]


def held_out_parts(y: np.ndarray, seed: int, fraction: float, n_parts: int) -> list[np.ndarray]:
    """Disjoint samples, each of about `fraction` of the rows and spread over the range of the target."""
    order = dealing_order(y, seed)
    turn = (np.arange(len(y)) * fraction + uniforms(seed + 1, 0, 1)) % 1
    parts = [np.sort(order[(turn // fraction) == part]) for part in range(n_parts)]
    return [rows for rows in parts if 0 < len(rows) < len(y)]


def rate_after(losses: list[float] | np.ndarray, settings: Settings) -> float:
    """The learning rate for the round after those with these held-out losses.

    As rows become sure their hessians vanish, L2 takes over and the steps shrink. Longer ones make up for it.
    """
    rate = float(settings.parameters["learning_rate"])
    if not len(losses) or not losses[-1] < SURE_SHARE * losses[0]:
        return rate
    return min(settings.top_rate, rate * SURE_SHARE * losses[0] / max(losses[-1], 1e-300))


def run_until_stale(trials: Sequence[Rounds], settings: Settings) -> np.ndarray:
    """Advance the trials together until the patience brings no new best. Returns each round's loss."""
    patience = settings.parameters["n_iter_no_change"] if settings.stops else settings.most_rounds
    losses: list[float] = []
    best, weight = 0, sum(trial.held_out.weights.sum() for trial in trials if trial.held_out)
    with Progress(settings.most_rounds, settings.verbose, "round") as progress:
        while len(losses) < settings.most_rounds and len(losses) - best <= patience:
            rate = rate_after(losses, settings)
            least = LEAST_PROGRESS * rate / settings.parameters["learning_rate"]
            for trial in trials:
                trial.advance(rate)
            losses.append(sum(trial.share.total_error(trial.loss) for trial in trials) / weight)
            if losses[best] - losses[-1] > least * (losses[0] - losses[best]):
                best = len(losses) - 1
            progress.advance()
    return np.array(losses)
