import os
import signal
import threading

import numpy as np
import oarlock as ol
import polars as pl
import pytest
from clicks import click_model, click_rows, same_values
from oarlock import layers
from sklearn.metrics import roc_auc_score

ROWS = click_rows()


def stop_at(number):
    def callback(event):
        if event.number == number:
            raise ol.Stop

    return callback


@pytest.mark.parametrize("options", [{}, {"device": "sim"}, {"precision": "bf16"}])
def test_fit_evaluate_and_predict_agree(options):
    model, held_out = click_model(**options), click_rows(300, 1)
    history = model.fit(ROWS, 4, batch_size=50, eval=held_out)
    assert (len(history.losses), history.rows.used) == (80, 4000)
    scores = model.evaluate(held_out, metrics="chance")
    chances = model.predict(ol.Dataset({name: held_out[name] for name in ("items", "price")}, shuffle=True))
    np.testing.assert_allclose(chances, model(held_out), atol=1e-5)
    assert (
        0.9
        < scores["auc"]
        == pytest.approx(roc_auc_score(held_out["label"], chances))
        == history.epochs[-1].eval["auc"]
    )
    assert scores["chance"] == pytest.approx(chances.mean())


def test_fit_is_steps_and_the_command_line(tmp_path, oarlock):
    fitted, stepped = click_model(), click_model()
    data = ol.Dataset(ROWS, fitted, batch_size=64)
    data.write(tmp_path / "rows.txt")
    fitted.save(tmp_path / "job", data=data, params=False)
    losses = fitted.fit(data).losses.tolist()
    assert [stepped.step(batch) for batch in data] == losses
    done = oarlock("train", "job", "--data=rows.txt", "--fetch=loss", "--save=out", "--report", "r.json")
    assert done.report["fetched"]["loss"] == losses
    assert same_values(fitted, ol.load(tmp_path / "job", tmp_path / "out"))


def test_two_fits_are_one():
    once, twice = click_model(dropout=0.3), click_model(dropout=0.3)
    once.fit(ROWS, 2, shuffle=True)
    for _ in range(2):
        twice.fit(ROWS, shuffle=True)
    assert same_values(once, twice)


@pytest.mark.parametrize("rows", [100, None])
def test_a_saved_model_goes_on_and_an_export_serves(tmp_path, rows):
    model = click_model(rows=rows)
    model.fit(ROWS)
    model.save(tmp_path / "job")
    model.export(tmp_path / "export")
    loaded, served = ol.load(tmp_path / "job"), ol.load(tmp_path / "export")
    assert [var.name for var in served.inputs] == ["price", "items"]
    assert np.array_equal(served.predict(ROWS), model.predict(ROWS))
    assert np.array_equal(loaded(ROWS), model(ROWS))
    assert np.array_equal(loaded.fit(ROWS).losses, model.fit(ROWS).losses)
    with served:
        loss = ol.losses.binary_cross_entropy(served["logit"], ol.input("label", dtype="int64"))
    served.minimize(loss, ol.optim.Adagrad(0.1))
    before = served.evaluate(ROWS)["loss"]
    served.fit(ROWS, 2)
    assert served.evaluate(ROWS)["loss"] < before


def test_a_hashed_table_takes_any_id():
    model = click_model(rows=None)
    model.fit(ROWS | {"items": [[id * 2**56 + 1 for id in ids] for ids in ROWS["items"]]})
    assert model.table_rows == {"table": 100}
    known, unknown = model(items=[[1], [2]], fetch="seen")
    assert known.all()
    assert not unknown.any()


def test_fine_tuning_keeps_weights_and_leaves_test_mode(tmp_path):
    with ol.Model() as model:
        hidden = layers.dropout(
            layers.batch_norm(layers.fc(ol.input("x", 2), 8, name="first"), name="norm"), 0.5
        )
    model.export(tmp_path / "model", hidden.named("hidden"), combined=True)
    tuned, x = ol.load(tmp_path / "model", seed=1), ROWS["price"]
    tuned.minimize(layers.fc(tuned["hidden"], 1, name="new").mean(), ol.optim.SGD(0.1))
    assert np.array_equal(tuned(x), model(x, fetch=hidden))
    assert tuned.scope["new.w"].all()
    assert 0.45 < np.mean(tuned.step(x, fetch="hidden") == 0) < 0.55
    assert tuned.scope["norm.mean"].all()
    assert tuned(x).all()


def test_minimize_again_takes_the_new_rate():
    model = click_model(ol.optim.SGD(0.5))
    model.step(ROWS)
    model.minimize("loss", ol.optim.SGD(0))
    assert model.step(ROWS) == model.step(ROWS)


def test_callbacks_may_use_the_model_and_stop_it():
    model, plain, seen = click_model(), click_model(), []

    def on_step(step):
        seen.append(
            (
                step.number,
                step.rows,
                step.values["seen"].shape,
                model.evaluate(ROWS)["loss"],
                model(ROWS)[0, 0],
            )
        )

    history = model.fit(ROWS, 5, batch_size=600, watch="seen", on_step=on_step, on_epoch=stop_at(2))
    assert [entry[:3] for entry in seen[2:]] == [(3, 600, (600, 4)), (4, 400, (400, 4))]
    assert len({entry[3] for entry in seen}) == len({entry[4] for entry in seen}) == 4
    assert np.array_equal(history.losses, plain.fit(ROWS, 2, batch_size=600).losses)
    with pytest.raises(ZeroDivisionError):
        model.fit(ROWS, on_step=lambda step: 1 / 0)


def test_ctrl_c_interrupts_training_and_the_model_lives_on(tmp_path):
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:  # as in a background job
        signal.signal(signal.SIGINT, signal.default_int_handler)
    model = click_model()
    os.mkfifo(tmp_path / "silent")
    writer = os.open(tmp_path / "silent", os.O_RDWR)
    for data, epochs in ((pl.DataFrame(ROWS), 10**6), (tmp_path / "silent", 1)):
        threading.Timer(0.4, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            model.fit(data, epochs, progress=False)
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        next(iter(ol.Dataset(tmp_path / "silent", model)))
    os.close(writer)
    assert model.fit(ROWS).rows.used == 1000


def test_a_checkpoint_resumes_to_the_same_bits(tmp_path):
    ol.Dataset(ROWS, click_model()).write(tmp_path / "rows.txt")
    for source, folder in ((tmp_path / "rows.txt", tmp_path / "a"), (ROWS, tmp_path / "b")):
        whole, resumed = click_model(dropout=0.3), click_model(dropout=0.3)
        whole.fit(source, 2, shuffle=True)
        click_model(dropout=0.3).fit(source, 2, shuffle=True, checkpoint=folder, on_step=stop_at(11))
        assert len(resumed.fit(source, 2, shuffle=True, checkpoint=folder).losses) == 5
        assert same_values(whole, resumed)


def test_a_step_that_is_not_finite():
    with ol.Model() as model:
        model.minimize(layers.fc(ol.ops.log(ol.input("x")), 1).mean(), ol.optim.SGD(0.01))
    rows = {"x": np.abs(np.arange(100) - 41)}
    with pytest.raises(ol.Error, match=r"(?s)log.*dict:42"):
        model.fit(rows, batch_size=2)
    history = model.fit(rows, batch_size=2, on_nan="skip")
    assert (history.skipped_steps, history.rows.rejected) == (1, 2)


def test_early_stopping_and_curves(tmp_path, capsys):
    model, flipped = click_model(), ROWS | {"label": 1 - ROWS["label"]}
    history = model.fit(ROWS, 9, eval=flipped, patience=2, monitor="loss", log_dir=tmp_path)
    assert (len(history.epochs), history.best_epoch) == (3, 1)
    assert model.evaluate(flipped) == history.epochs[0].eval
    assert "epoch 3" in capsys.readouterr().err
    assert list(tmp_path.rglob("*tfevents*"))


def test_steps_and_fits_never_repeat_a_dropout():
    mixed, fitted = (click_model(ol.optim.SGD(0), dropout=0.5) for _ in range(2))
    losses = [mixed.step(ROWS), mixed.step(ROWS, fetch="loss"), *mixed.fit(ROWS, batch_size=1000).losses]
    assert [*losses, mixed.step(ROWS)] == fitted.fit(ROWS, 4, batch_size=1000).losses.tolist()


def test_a_hashed_table_starts_from_an_array_once():
    with ol.Model(hashed_table=["table"]) as model:
        rows = layers.embedding(ol.input("ids", dtype="int64"), 2, 1, name="table", init=[[5.0], [7.0]])
    model.outputs = rows
    model.minimize(rows.sum(), ol.optim.SGD(1))
    assert model([0, 1]).tolist() == [[5], [7]]
    for _ in range(2):
        model.minimize(rows.sum(), ol.optim.SGD(1))
        model.fit({"ids": [1]})
    assert model([0, 1]).tolist() == [[5], [5]]
    with pytest.raises(ol.Error, match="is a hashed table"):
        model.scope["table"] = [[0], [0]]


def test_paths_may_start_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    model = click_model()
    model.save("~/job")
    model.export("~/export")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["export", "job"]


def test_names_last_through_saving_and_renaming(tmp_path):
    with ol.Model() as model:
        rows = layers.embedding(ol.input("ids", dtype="int64"), None, 2, name="tables/a.b")
    model.outputs = rows
    model.minimize(rows.sum(), ol.optim.SGD(1))
    model.step([3])
    model.save(tmp_path)
    loaded = ol.load(tmp_path)
    loaded.outputs[0].named("other")
    assert loaded([3]).tolist() == model([3]).tolist() != [[0, 0]]
