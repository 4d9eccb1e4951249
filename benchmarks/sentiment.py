"""Trains a sentiment LSTM with Oarlock, and the same model with PyTorch, and prints both accuracies.

The corpus is a folder with corpus.train and corpus.test (a label, a tab, words) and train.vocab.
The job reads the slots `label` and `words`, and is the net that `Net` restates, trained by Adagrad
in batches of 64. The two draw their own initial weights. Run it with a Python that has torch.
"""

from __future__ import annotations

import argparse
import random
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import nn

Review = tuple[int, list[int]]

BATCH, WIDTH, HIDDEN, RATE = 64, 128, 96, 0.003
NEUTRAL = 1  # corpus.test is graded 0, 1, 2, and corpus.train 0, 1
ROOT = Path(__file__).resolve().parents[1]


def read_reviews(path: Path, vocabulary: dict[str, int]) -> list[Review]:
    lines = (line.split("\t") for line in path.read_text(encoding="utf-8").splitlines())
    return [
        (int(label), [vocabulary.get(w, len(vocabulary)) for w in text.split(" ")]) for label, text in lines
    ]


def write_slots(path: Path, reviews: list[Review]) -> Path:
    path.write_text("".join(f"1 {label} {len(ids)} {' '.join(map(str, ids))}\n" for label, ids in reviews))
    return path


def oarlock_chances(arguments: argparse.Namespace, train: list[Review], test: list[Review]) -> np.ndarray:
    def run(*words: str | Path) -> None:
        subprocess.run(
            [arguments.oarlock, *words, f"--threads={arguments.threads}"],
            check=True,
            stdout=subprocess.DEVNULL,
        )

    job = arguments.job
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data, model, out = write_slots(folder / "train.txt", train), folder / "model", folder / "out.npz"
        run("train", job, "--data", data, f"--epochs={arguments.epochs}", "--save", model)
        data = write_slots(folder / "test.txt", test)
        source = ["--data", data, "--feed_desc", job / "data_feed.prototxt"]
        run(
            "run",
            job / "test_program",
            "--params",
            model,
            *source,
            "--fetch",
            arguments.chances,
            "--output",
            out,
        )
        return np.asarray(np.load(out)[arguments.chances])


class Net(nn.Module):  # type: ignore[misc, unused-ignore]  # torch is not installed for the linters
    def __init__(self, words: int) -> None:
        super().__init__()
        self.table = nn.Embedding(words, WIDTH, sparse=True)
        self.lstm = nn.LSTM(WIDTH, WIDTH, batch_first=True)
        self.head = nn.Sequential(nn.Tanh(), nn.Linear(WIDTH, HIDDEN), nn.Tanh(), nn.Linear(HIDDEN, 2))
        for parameter in self.parameters():
            (nn.init.xavier_uniform_ if parameter.dim() > 1 else nn.init.zeros_)(parameter)
        nn.init.uniform_(self.table.weight, -0.05, 0.05)

    def forward(self, reviews: list[Review]) -> torch.Tensor:
        ids = nn.utils.rnn.pad_sequence([torch.tensor(words) for _, words in reviews], batch_first=True)
        padding = torch.arange(ids.shape[1]) >= torch.tensor([[len(words)] for _, words in reviews])
        states, _ = self.lstm(self.table(ids))
        return self.head(states.masked_fill(padding[..., None], -torch.inf).max(1).values)


def torch_chances(
    arguments: argparse.Namespace, train: list[Review], test: list[Review], words: int
) -> np.ndarray:
    torch.manual_seed(0)
    torch.set_num_threads(arguments.threads)
    torch.set_flush_denormal(True)
    net = Net(words)
    optimizer = torch.optim.Adagrad(net.parameters(), RATE, eps=1e-6)
    for _ in range(arguments.epochs):
        for first in range(0, len(train), BATCH):
            batch = train[first : first + BATCH]
            optimizer.zero_grad()
            nn.functional.cross_entropy(net(batch), torch.tensor([label for label, _ in batch])).backward()
            optimizer.step()
    with torch.no_grad():
        return np.concatenate(
            [net(test[i : i + BATCH]).softmax(1).numpy() for i in range(0, len(test), BATCH)]
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("job", type=Path)
    parser.add_argument("--chances", default="fc_2.tmp_2", help="the job's softmax output")
    parser.add_argument("--oarlock", type=Path, default=ROOT / "build/oarlock")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument(
        "--held_out", type=int, default=1000, help="training reviews kept back, as a larger test set"
    )
    arguments = parser.parse_args()

    words = (arguments.corpus / "train.vocab").read_text(encoding="utf-8").split("\n")
    vocabulary = {word: index for index, word in enumerate(dict.fromkeys(words))}
    train, test = (
        read_reviews(arguments.corpus / f"corpus.{part}", vocabulary) for part in ("train", "test")
    )
    test = [(label // 2, ids) for label, ids in test if label != NEUTRAL]
    random.Random(0).shuffle(train)
    held = arguments.held_out
    train, scored = train[held:], train[:held] + test
    labels = np.array([label for label, _ in scored])
    results = {
        "Oarlock": oarlock_chances(arguments, train, scored),
        "PyTorch": torch_chances(arguments, train, scored, len(vocabulary) + 1),
    }
    for name, chances in results.items():
        right = chances.argmax(1) == labels
        tested, kept = right[held:].mean(), right[:held].mean()
        print(f"{name}: {tested:.1%} of {len(test)} test reviews, {kept:.1%} of {held} held out")


if __name__ == "__main__":
    main()
