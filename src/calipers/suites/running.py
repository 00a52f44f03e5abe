"""One model over one suite: every episode's answer, beside the model's prediction for it."""

import logging
from collections.abc import Iterable, Iterator, Sized
from concurrent.futures import BrokenExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from calipers.errors import InputError, counted
from calipers.runtime.progress import progress
from calipers.suites import checkpoint as checkpoints
from calipers.suites.answers import Answer, answer_of
from calipers.suites.checkpoint import Checkpoint
from calipers.suites.reading import Suite
from calipers.suites.repeating import is_chance, is_same, to_repeat
from calipers.suites.views import View, shown
from calipers.suites.workers import EpisodePrediction, WorkerPool, pool_for, predictions
from calipers.typing import PathLike


class EpisodeError(RuntimeError):
    """The model raised on an episode. Its own error is the `__cause__`.

    Examples:
        >>> from types import SimpleNamespace
        >>> try:
        ...     cp.evaluation.evaluate(lambda episode: 1 / 0, [SimpleNamespace(y_true=[1])])
        ... except cp.evaluation.EpisodeError as error:
        ...     print(error.__cause__)
        division by zero
    """


@dataclass(frozen=True)
class Run:
    model: Any
    suite: Iterable[Any]
    view: View
    impute: bool
    allow_nonfinite: bool
    needs_effect: bool

    @property
    def model_name(self) -> str:
        name = getattr(self.model, "name", None) or getattr(self.model, "__name__", None)
        return str(name or type(self.model).__name__)

    def about_suite(self, attribute: str) -> str | None:
        value = getattr(getattr(self.suite, "meta", None), attribute, None)
        return None if value is None else str(value)

    @property
    def suite_name(self) -> str:
        return self.about_suite("name") or "suite"

    def finish(
        self, checkpoint: PathLike | None, workers: int, executor: Any
    ) -> list[tuple[Answer, EpisodePrediction]]:
        size = len(self.suite) if isinstance(self.suite, Sized) else None
        identity = {
            "suite": self.suite_name,
            "suite version": self.about_suite("version"),
            "suite fingerprint": self.about_suite("checksum"),
            "number of episodes": size,
            "model": self.model_name,
            "view": self.view,
            "impute": self.impute,
        }
        answers: list[Answer] = []
        outcomes: dict[int, EpisodePrediction] = {}

        def unfinished() -> Iterator[tuple[int, Any]]:
            # Nothing new is predicted, or recorded, until the model has shown that it is the same.
            repeats = to_repeat(saved.finished if saved else ())
            waiting = []
            for position, episode in enumerate(self.suite):
                answers.append(answer := answer_of(position, episode, self.needs_effect))
                if saved and (outcome := saved.recall(answer)):
                    outcomes[position] = self._checked(answer, outcome)
                    if position in repeats:
                        is_random = self._repeat(episode, answer, outcomes[position], saved, pool)
                        repeats = [] if is_random else repeats[1:]
                    advance(1)
                else:
                    is_copy = isinstance(self.suite, Suite)
                    waiting.append((position, shown(episode, self.view, self.impute, is_copy)))
                if not repeats:
                    yield from waiting
                    waiting = []
            yield from waiting

        try:
            with (
                checkpoints.opened(checkpoint, identity) as saved,
                pool_for(self.model, workers, executor) as pool,
                progress("Episodes", size) as advance,
                closing(predictions(self.model, unfinished(), pool)) as finished,
            ):
                if saved and saved.finished:
                    kept = counted(len(saved.finished), "episode")
                    logging.getLogger("calipers").warning("Resuming: %s has %s.", checkpoint, kept)
                for position, outcome in finished:
                    outcomes[position] = self._checked(answers[position], outcome)
                    if saved:
                        saved.record(answers[position], outcomes[position])
                    advance(1)
        except BrokenExecutor as error:
            first = next(answer for answer in answers if answer.position not in outcomes)
            raise EpisodeError(f"a worker died, on {first.title} or soon after it.") from error
        if not any(len(answer.targets) for answer in answers):
            raise InputError(f'"{self.suite_name}" is empty: it contains no episodes with queries.')
        return [(answer, outcomes[answer.position]) for answer in answers]

    def _repeat(
        self,
        episode: Any,
        answer: Answer,
        stored: EpisodePrediction,
        saved: Checkpoint,
        pool: WorkerPool | None,
    ) -> bool:
        """Refuse a model that now answers otherwise. Returns whether it is a random one."""

        def draw() -> EpisodePrediction:
            asked = answer.position, shown(episode, self.view, self.impute, is_copy=False)
            ((_, outcome),) = predictions(self.model, [asked], pool)
            return self._checked(answer, outcome)

        if is_same(stored, first := draw()):
            return False
        if is_chance(stored, first, draw):
            return True
        raise saved.of_another_run(
            f'"{self.model_name}" now predicts something else for {answer.title}, so its weights '
            "or its code have changed"
        )

    def _checked(self, answer: Answer, outcome: EpisodePrediction | Exception) -> EpisodePrediction:
        if isinstance(outcome, Exception):
            where = f'model "{self.model_name}" failed on {answer.title}'
            if isinstance(outcome, InputError):
                raise InputError(f"{where}: {outcome}") from outcome
            raise EpisodeError(f"{where}: {type(outcome).__name__}: {outcome}") from outcome
        shapes = [tuple(n for n in shape if n > 1) for shape in (outcome.mean.shape, answer.shape)]
        if min(map(len, shapes)) > 1 and shapes[0] != shapes[1]:
            raise InputError(
                f'model "{self.model_name}" returned the shape {outcome.mean.shape} for '
                f"{answer.title}, whose y_true has the shape {answer.shape}."
            )
        outcome = outcome._replace(mean=outcome.mean.ravel())
        if len(outcome.mean) != len(answer.targets):
            raise InputError(
                f'model "{self.model_name}" returned {counted(len(outcome.mean), "prediction")} '
                f"for the {len(answer.targets)} queries of {answer.title}."
            )
        finite = all(np.isfinite(values).all() for values in outcome[:2] if values is not None)
        if not finite and not self.allow_nonfinite:
            hint = " If it read y_true or x_int: those are NaN for it." * (self.view == "masked")
            raise InputError(
                f'model "{self.model_name}" returned a non-finite prediction for {answer.title}. '
                'To count them and go on, pass nonfinite="exclude" (--nonfinite exclude).' + hint
            )
        return outcome
