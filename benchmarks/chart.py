"""Draws docs/speed.svg from the file that the race writes with --json."""

from __future__ import annotations

import json
import sys
from html import escape
from pathlib import Path

TITLES = {
    "criteo_train": "Train Criteo",
    "slots_train": "Train 300 ragged slots",
    "lstm_train": "Train a sentiment LSTM",
    "textcnn_train": "Train a sentiment CNN",
    "criteo_infer_1": "Criteo, 1 row",
    "criteo_infer_256": "Criteo, 256 rows",
    "lac_infer_1": "LAC, 1 sentence",
    "lac_infer_32": "LAC, 32 sentences",
    "imdb_lstm": "IMDB LSTM, 1 review",
    "ocr_det": "OCR detection",
    "ocr_cls": "OCR direction",
}
PEERS = {
    "torch": "PyTorch",
    "ort": "ONNX Runtime",
    "openvino": "OpenVINO",
    "paddle18": "Paddle 1.8",
    "paddle26": "Paddle 2.6",
}
LEFT, TOP, ROW, WIDTH, LONGEST = 170, 40, 24, 720, 400


def draw(results: list[tuple[str, float, str]]) -> str:
    unit, bottom = LONGEST / max(ratio for _, ratio, _ in results), TOP + ROW * len(results)
    parts = [
        f'<rect width="{WIDTH}" height="{bottom + 26}" fill="white"/>',
        '<text x="10" y="22" font-weight="bold">Speed over the fastest tuned peer: 2 cores, float32</text>',
    ]
    for row, (title, ratio, peer) in enumerate(results):
        y = TOP + ROW * row
        parts += [
            f'<text x="{LEFT - 8}" y="{y + 13}" text-anchor="end">{escape(title)}</text>',
            f'<rect x="{LEFT}" y="{y}" width="{ratio * unit:.0f}" height="17" fill="#2f6f9f"/>',
            f'<text x="{LEFT + ratio * unit + 6:.0f}" y="{y + 13}">{ratio:.1f}x {escape(peer)}</text>',
        ]
    parts += [
        f'<path d="M{LEFT + unit:.0f} {TOP - 5}V{bottom}" stroke="#e08a1e" stroke-width="2"/>',
        f'<text x="{LEFT + unit:.0f}" y="{bottom + 15}" text-anchor="middle">the peer</text>',
    ]
    frame = f'viewBox="0 0 {WIDTH} {bottom + 26}" width="{WIDTH}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *parts, "</svg>\n"])


def main() -> None:
    results = [
        (TITLES[row["workload"]], row["ratio"], PEERS[row["best"].split("-")[0]])
        for row in json.loads(Path(sys.argv[1]).read_text())["results"]
        if row["workload"] in TITLES
    ]
    (Path(__file__).resolve().parent.parent / "docs/speed.svg").write_text(draw(results))


if __name__ == "__main__":
    main()
