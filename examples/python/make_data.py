"""Writes generated data for the examples, as FOLDER/NAME.train and NAME.eval. usage: make_data.py FOLDER"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

random = np.random.default_rng(0)


def deepfm(count: int) -> Iterator[str]:
    """13 counts and 26 hexadecimal words, a tenth of them missing. Each word has a hidden weight."""
    cells = random.geometric(0.1, (count, 39))
    present = random.random(cells.shape) > 0.1
    scores = (np.sin(cells * np.arange(1, 40)) * present).sum(1) / 2 - 1
    for click, row, filled in zip(random.logistic(size=count) < scores, cells.tolist(), present, strict=True):
        words = [*map(str, row[:13]), *(f"{cell * 2654435761 % 2**32:08x}" for cell in row[13:])]
        yield "\t".join(
            [str(int(click)), *(word if kept else "" for word, kept in zip(words, filled, strict=True))]
        )


def sentiment_lstm(count: int) -> Iterator[str]:
    """One word decides, unless "not" comes before it."""
    for good, negated in random.integers(2, size=(count, 2)):
        before, after = ([f"w{word}" for word in random.integers(200, size=random.integers(6))] for _ in "ab")
        words = [*before, *["not"] * negated, "good" if good else "bad", *after]
        yield f"{good ^ negated}\t{' '.join(words)}"


def tagger(count: int) -> Iterator[str]:
    """The words n0 to n19 are a name only after "mr"."""
    for _ in range(count):
        words, tags = [], []
        for kind in random.integers(4, size=random.integers(1, 7)):
            names = [
                f"n{word}" for word in random.integers(20, size=random.integers(1, 4) if kind < 2 else 0)
            ]
            words += ["mr" if kind == 0 else f"w{random.integers(100)}", *names]
            tags += ["2", *("2" if kind else "1" if index else "0" for index in range(len(names)))]
        yield f"{' '.join(words)}\t{' '.join(tags)}"


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for lines, rows in ((deepfm, 10_000), (sentiment_lstm, 4000), (tagger, 2000)):
        for part, count in (("train", rows), ("eval", rows // 10)):
            (folder / f"{lines.__name__}.{part}").write_text("".join(f"{line}\n" for line in lines(count)))
