"""Real programs, from the shared folder."""

import numpy as np
from program_text import ProgramText

PROGRAMS = ("__model__", "*.pdmodel", "inference.json", "*_program", "*_program.*", "__model__.prototxt")


def test_check_accepts_every_program(oarlock, shared):
    paths = {path for pattern in PROGRAMS for path in (shared / "corpus").glob(f"*/{pattern}")}
    assert len(paths) > 30
    for path in sorted(paths):
        if path.parent.name == "custom_gap":
            assert "gap" in oarlock("check", path, status=1).stderr
        else:
            oarlock("check", path)


def test_resnet50_learns_one_batch(oarlock, shared, tmp_path):
    rows, side, steps = 4, 64, 8
    for name in ("main_program", "startup_program"):
        (tmp_path / name).symlink_to(shared / f"corpus/resnet50_train/trainer_0_{name}.desc")
    (tmp_path / "data_feed.prototxt").write_text(
        f"""batch_size: {rows} multi_slot_desc {{
          slots {{ name: "feed_image" type: "float" is_dense: true is_used: true
                   shape: [-1, 3, {side}, {side}] }}
          slots {{ name: "feed_label" type: "uint64" is_dense: true is_used: true shape: [-1, 1] }} }}"""
    )
    images = np.random.default_rng(0).random((rows, 3 * side * side)).round(2)
    lines = (f"{image.size} {' '.join(map(str, image))} 1 {label}\n" for label, image in enumerate(images))
    (tmp_path / "rows.txt").write_text("".join(lines))
    # The schedule starts at a rate that is too high for so few rows, so join it at its third stage.
    start = ProgramText()
    start.op("fill_constant", {}, {"Out": start.var("step", [1], "INT64")}, shape=[1], dtype=3, value=7e5)
    start.op("save", {"X": "step"}, {}, file_path="start/@LR_DECAY_COUNTER@")
    np.savez(tmp_path / "none.npz")
    oarlock(
        "run",
        start.save(tmp_path / "start_program"),
        "--feed=none.npz",
        "--fetch=step",
        "--allow_files=start",
    )
    done = oarlock(
        "train",
        ".",
        "--data=rows.txt",
        "--params=start",
        "--threads=1",
        f"--epochs={steps}",
        "--fetch=mean_0.tmp_0",
        "--report",
        "r.json",
    )
    losses = done.report["fetched"]["mean_0.tmp_0"]
    assert len(losses) == steps
    assert losses[-1] < losses[0] / 2, losses
