"""Real Paddle's programs and results, from the shared folder."""

import json

import numpy as np
import oarlock as ol
import pytest

CASES = [
    "bigru_crf",
    "convnet",
    "criteo_dnn",
    "criteo_dnn_fluid",
    "dcn",
    "deepfm",
    "din_attention",
    "dynamic_rnn",
    "senta_bow",
    "senta_cnn",
    "senta_lstm",
    "slot_dnn",
    "transformer",
    "two_tower",
    "wide_deep",
]


def expected(case):
    with np.load(case / "expected.npz") as archive:
        return archive["loss"], json.loads(archive["meta"].tobytes())


@pytest.mark.filterwarnings("ignore:.* lacks ")
@pytest.mark.parametrize("backward", ["paddle", "ours"])
@pytest.mark.parametrize("name", CASES)
def test_a_job_gives_paddles_losses(shared, tmp_path, name, backward):
    case = job = shared / "conformance/training" / name
    losses, meta = expected(case)
    if backward == "ours":
        original = ol.load(case)
        updates = [op for op in original.training_program.ops if op.role & 2]
        program = original.training_program.copy()
        program.ops = original.program.ops
        assert program.append_backward(meta["loss"])
        program.ops += updates
        job = tmp_path
        program.save(job / "main_program")
        for file in ("startup_program", "data_feed.prototxt"):
            (job / file).symlink_to(case / file)
    history = ol.load(job, case / "initial").fit(case / "train.txt", meta["epochs"])
    np.testing.assert_allclose(history.losses, losses, meta["rtol"], meta["atol"])


def segmented(path, ids, count):
    """Each character's id, and its tag: 0 to 3 begin, continue, end or are a word."""
    rows = {"words": [], "tags": []}
    for line in path.read_text().splitlines()[:count]:
        words = line.partition("\t")[2].split()
        rows["words"].append([ids.get(letter, ids["OOV"]) for word in words for letter in word])
        rows["tags"].append(
            [tag for word in words for tag in ([3] if len(word) == 1 else [0, *[1] * (len(word) - 2), 2])]
        )
    return rows


def test_a_segmenter_is_fine_tuned(shared, tmp_path):
    folder, texts = shared / "corpus/lac_seg_gru_crf", shared / "corpus/senta_sentiment"
    ids = {
        word: int(id)
        for id, _, word in (
            line.partition("\t") for line in (folder / "word.dic").read_text().split("\n") if line
        )
    }
    train, test = segmented(texts / "corpus.train", ids, 1500), segmented(texts / "corpus.test", ids, 200)
    model = ol.load(folder)
    transitions, stored = model.scope["crfw"], set(model.parameters)
    with model:
        tags = ol.input("tags", dtype="int64", ragged=True)
        ol.metrics.chunk_f1(model.outputs[0], tags, "IOBES")
        model.minimize(ol.losses.crf(model["fc_4.tmp_1"], tags, name="crfw"), ol.optim.Adam(0.001, lazy=True))
    assert set(model.parameters) == stored
    assert np.array_equal(model.scope["crfw"], transitions)
    before = model.evaluate(test)["f1"]
    model.fit(train, batch_size=32, shuffle=True)
    assert model.evaluate(test)["f1"] > before + 0.01
    model.export(tmp_path / "tuned")
    assert ol.load(tmp_path / "tuned")(test["words"]).tolist() == model(test["words"]).tolist()
