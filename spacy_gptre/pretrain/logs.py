"""A run's figures and sample texts, as CSV, TensorBoard events, a plot and a text file."""

import csv
import time
from pathlib import Path

from tensorboardX import summary
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog

from ..files import explain_full_disk, side_file, write_text
from ..output.plots import plot_losses

_COLUMNS = ("step", "epoch", "learn_rate", "tokens_per_second", "train_loss", "validation_loss")


class Logs:
    def __init__(self, folder: Path, step: int) -> None:
        """Forget whatever was logged after this many steps."""
        self._folder = folder
        self._table = folder / "log.csv"
        self.rows = [row for row in self._read_rows() if row["step"] <= step] if step else []
        write_text(self._table, "".join([",".join(_COLUMNS) + "\n", *map(_line, self.rows)]))
        self._events = folder / "tensorboard"
        self._events.mkdir(exist_ok=True)
        # Not a SummaryWriter: on a full disk its thread dies, and then its queue blocks.
        with explain_full_disk(self._events):
            self._writer = EventsWriter(str(self._events / "events"))
        self._add_event(step + 1, session_log=SessionLog(status=SessionLog.START))

    def add_row(self, step: int, figures: dict[str, float]) -> None:
        self.rows.append({"step": step, **figures})
        with explain_full_disk(self._table), self._table.open("a", encoding="utf-8") as file:
            file.write(_line(self.rows[-1]))
        for name, value in figures.items():
            self._add_event(step, summary=summary.scalar(name, value))

    def add_samples(self, step: int, texts: list[str]) -> None:
        write_text(self._folder / "samples" / f"{step:08}.txt", "\n\n---\n\n".join(texts) + "\n")
        for number, text in enumerate(texts, 1):
            # TensorBoard reads Markdown, in which indented lines stay as they are.
            block = "\n".join(f"    {line}" for line in text.splitlines())
            self._add_event(step, summary=summary.text(f"sample_{number}", block))

    def plot(self) -> None:
        with side_file(self._folder / "loss.png") as side:
            plot_losses(self.rows).savefig(side, format="png", dpi=150)

    def close(self) -> None:
        with explain_full_disk(self._events):
            self._writer.close()

    def _add_event(self, step: int, **content: object) -> None:
        with explain_full_disk(self._events):
            self._writer.write_event(Event(wall_time=time.time(), step=step, **content))
            self._writer.flush()

    def _read_rows(self) -> list[dict[str, float]]:
        if not self._table.exists():
            return []
        lines = self._table.read_text(encoding="utf-8").split("\n")[:-1]  # a kill may cut the last
        return [
            {name: float(cell) for name, cell in row.items() if cell}
            for row in csv.DictReader(lines)
        ]


def _line(row: dict[str, float]) -> str:
    return ",".join(f"{row[name]:.8g}" if name in row else "" for name in _COLUMNS) + "\n"
