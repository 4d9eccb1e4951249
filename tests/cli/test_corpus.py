"""Real programs, from the shared folder."""

import numpy as np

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
    rows, side, steps = 4, 64, 12
    for name in ("main_program", "startup_program"):
        (tmp_path / name).symlink_to(shared / f"corpus/resnet50_train/trainer_0_{name}.desc")
    (tmp_path / "data_feed.prototxt").write_text(
        f"""batch_size: {rows} multi_slot_desc {{
          slots {{ name: "feed_image" type: "float" is_dense: true is_used: true shape: [-1, 3, {side}, {side}] }}
          slots {{ name: "feed_label" type: "uint64" is_dense: true is_used: true shape: [-1, 1] }} }}"""
    )
    images = np.random.default_rng(0).random((rows, 3 * side * side)).round(2)
    lines = (f"{image.size} {' '.join(map(str, image))} 1 {label}\n" for label, image in enumerate(images))
    (tmp_path / "rows.txt").write_text("".join(lines))
    done = oarlock("train", ".", "--data=rows.txt", f"--epochs={steps}", "--fetch=mean_0.tmp_0", "--report", "r.json")
    losses = done.report["fetched"]["mean_0.tmp_0"]
    assert len(losses) == steps
    assert losses[-1] < losses[0] / 2, losses
