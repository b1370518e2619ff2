"""Train a language model to the end of its schedule, from wherever it last stopped."""

from collections.abc import Iterator
from contextlib import closing, nullcontext
from pathlib import Path
from statistics import fmean
from time import perf_counter

import torch
from torch.utils.data import DataLoader
from tqdm import tqdm

from ..errors import GptreError
from .generation import generate
from .language_model import LanguageModel
from .logs import Logs
from .processes import Processes, join_processes
from .run import Run
from .settings import Settings
from .store import Store
from .trainer import Trainer
from .vocabulary import Vocabulary
from .windows import Corpus, Steps, Windows, count_targets


def pretrain(settings: Settings, output: Path) -> dict[str, float] | None:
    """Write the model into `output`. In the first process, return the log's last row."""
    with join_processes(settings.system.gpu_id) as processes:
        if settings.training.batch_size % processes.count:
            raise GptreError(
                f"{processes.count} processes cannot share a batch of "
                f"{settings.training.batch_size}. Choose a count that divides training.batch_size."
            )
        vocabulary = Vocabulary(settings.paths.vocabulary)
        stores = [Store(path, vocabulary) for path in settings.paths.find_stores()]
        run, is_first = Run(output), processes.rank == 0
        if is_first:
            run.prepare(settings, stores, vocabulary)
        processes.wait()
        model, step = (
            run.load_model() if run.checkpoint.exists() else (_begin(settings, vocabulary), 0)
        )
        trainer = Trainer(model, settings.training, settings.system.precision, processes)
        if step:
            run.restore_optimizer(model, trainer.optimizer)
        corpus = Corpus(stores, run.validation(), settings.data, settings.training.seed)
        with closing(Logs(run.folder, step)) if is_first else nullcontext() as logs:
            _Loop(settings, processes, corpus, trainer, run, logs).finish(step)
        if not logs:
            return None
        model.save(output)
        return logs.rows[-1] if logs.rows else None


def _begin(settings: Settings, vocabulary: Vocabulary) -> LanguageModel:
    start, context = settings.paths.start, settings.data.context
    if not start:
        torch.manual_seed(settings.training.seed)
        return LanguageModel.create(settings.model, context, vocabulary)
    model = LanguageModel.load(start)
    if context > (limit := model.transformer.config.n_positions):
        raise GptreError(f"'{start}' reads at most {limit} pieces. Lower data.context to that.")
    return model


class _Loop:
    """Only the first process has `logs`, and only it writes."""

    def __init__(
        self,
        settings: Settings,
        processes: Processes,
        corpus: Corpus,
        trainer: Trainer,
        run: Run,
        logs: Logs | None,
    ) -> None:
        self._settings, self._processes, self._corpus = settings, processes, corpus
        self._trainer, self._run, self._logs = trainer, run, logs
        self._n_steps = settings.training.n_steps(corpus.windows_per_epoch)

    def finish(self, first: int) -> None:
        training, logging, logs = self._settings.training, self._settings.logging, self._logs
        losses, n_tokens, seconds = [], 0, 0.0
        bar = tqdm(initial=first, total=self._n_steps, unit="step", disable=None if logs else True)
        with bar:
            batches = self._load(first)
            for step in range(first + 1, self._n_steps + 1):
                began, rate = perf_counter(), training.rate(step - 1, self._n_steps)
                parts, n_targets = next(batches)
                losses.append(self._trainer.step(step - 1, parts, n_targets, rate))
                n_tokens += n_targets + training.batch_size
                seconds += perf_counter() - began
                bar.set_postfix_str(
                    f"{n_tokens / seconds:,.0f} tokens/s, loss {losses[-1]:.3f}", refresh=False
                )
                bar.update()
                is_evaluated = self._is_due(step, logging.eval_frequency)
                if is_evaluated or self._is_due(step, logging.log_frequency):
                    figures = {
                        "epoch": step * training.batch_size / self._corpus.windows_per_epoch,
                        "learn_rate": rate,
                        "tokens_per_second": round(n_tokens / seconds),
                        "train_loss": fmean(losses),
                    }
                    self._report(step, figures, is_evaluated)
                    losses, n_tokens, seconds = [], 0, 0.0
                if logs and self._is_due(step, logging.checkpoint_frequency):
                    self._run.save(self._trainer.model, self._trainer.optimizer, step)

    def _is_due(self, step: int, frequency: int) -> bool:
        return step % frequency == 0 or step == self._n_steps

    def _load(self, first: int) -> Iterator[tuple[list[Windows], int]]:
        system, processes = self._settings.system, self._processes
        sizes = self._settings.training.batch_size, system.micro_batch_size
        steps = Steps(self._corpus, *sizes, processes.rank, processes.count)
        numbers = range(first, self._n_steps)
        try:
            yield from DataLoader(steps, None, sampler=numbers, num_workers=system.loader_processes)
        except GptreError as error:  # a worker's has its traceback in the message
            raise GptreError(str(error).rpartition("GptreError: ")[2].strip()) from None

    def _report(self, step: int, figures: dict[str, float], is_evaluated: bool) -> None:
        settings, processes = self._settings, self._processes
        if is_evaluated and len(
            table := self._corpus.validation(settings.logging.validation_windows)
        ):
            own = table[processes.rank :: processes.count]
            parts = self._corpus.read(own, settings.system.micro_batch_size)
            figures["validation_loss"] = self._trainer.measure(parts, count_targets(table))
        if logs := self._logs:
            logs.add_row(step, figures)
            if is_evaluated:
                model, precision = self._trainer.model, settings.system.precision
                texts = [
                    generate(model, prompt, seed=settings.training.seed, precision=precision)[0]
                    for prompt in settings.logging.prompts
                ]
                logs.add_samples(step, texts)
                logs.plot()
