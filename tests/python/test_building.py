import inspect
import math
from xml.etree import ElementTree

import numpy as np
import oarlock as ol
import pytest
from clicks import click_model, click_rows
from oarlock import layers, ops, optim, schedules


def test_every_op_is_a_function_with_its_docs(oarlock):
    listed = [line.split()[0] for line in oarlock("ops").stdout.splitlines() if "The gradient of" not in line]
    assert set(dir(ops)) == {name for name in listed if not name.endswith("_grad")}
    for name in dir(ops):
        assert "name" in inspect.signature(getattr(ops, name)).parameters
    assert "pooltype = 'AVERAGE'" in ops.sequence_pool.__doc__
    with pytest.raises(AttributeError, match="did you mean sigmoid"):
        ops.sigmod  # noqa: B018


def test_a_wrong_shape_raises_at_its_line_and_adds_nothing():
    with ol.Model() as model:
        x, y = ol.input("x", 3), ol.input("y", 4)
        with pytest.raises(ol.Error, match=r'(?s)elementwise_add.*test_building.py", line \d+.*x \+ y'):
            x + y
    assert model.program.ops == []


def test_an_op_that_fails_later_names_its_line():
    with ol.Model() as model:
        rows = layers.embedding(ol.input("ids", dtype="int64"), 5, 2)
    with pytest.raises(ol.Error, match=r"(?s)test_building.py.*rows = layers.embedding"):
        model([7], fetch=rows)


@pytest.mark.parametrize(
    ("mistake", "text"),
    [
        (lambda x, ids: layers.embedding(x, 5, 2), "must be int64"),
        (lambda x, ids: layers.fc(ids, 2), "ids go through layers.embedding"),
        (lambda x, ids: layers.sequence_pool(x), "must have LoD"),
        (lambda x, ids: layers.fc([x, layers.embedding(ids, 5, 2)], 2), "pool the ragged ones"),
        (lambda x, ids: x[:, :1] + x.sum(1), r"\[rows, rows\]"),
        (lambda x, ids: ol.losses.binary_cross_entropy(ops.sigmoid(x), x), "applies sigmoid itself"),
        (lambda x, ids: ol.losses.squared_error(x, x[:, :1]), "needs one label"),
        (lambda x, ids: [layers.fc(x, size, name="a") for size in (2, 3)], "cannot share its name"),
        (lambda x, ids: ol.input("x"), "name is taken"),
        (lambda x, ids: ops.softmax(x, axes=1), "did you mean axis"),
        (lambda x, ids: ops.softmax(x, axis="1"), "takes int"),
        (lambda x, ids: ops.elementwise_add(x, 1), "oarlock.constant"),
        (lambda x, ids: ops.elementwise_add(x), "needs its input Y"),
        (lambda x, ids: bool(x), "layers.cond"),
        (lambda x, ids: list(ops.top_k(x)), "Indices"),
        (lambda x, ids: x + click_model()["price"], "different models"),
        (lambda x, ids: layers.cond(x > 0, lambda: x, lambda: x), "one bool"),
        (lambda x, ids: layers.embedding(ids, None, 2, padding=-1), "padding must be an id"),
        (lambda x, ids: ops.softmax(x, axis=2**70), "attribute axis: it cannot be 1180591620717411303424"),
        (lambda x, ids: ol.input("deep", ragged=10**9), "0 to 1000 deep"),
        (lambda x, ids: ol.input("wide", 2**32 + 1), "cannot have the shape"),
        (lambda x, ids: ops.unstack(x, axis=0), "known size along axis 0"),
        (lambda x, ids: x + None, "holds numbers"),
        (lambda x, ids: x[np.arange(2)], "integers and slices"),
        (lambda x, ids: ol.Model(table_memory="1G"), "table_memory takes int"),
        (lambda x, ids: click_model().fit(click_rows(), monitor=None), "monitor cannot be None"),
        (lambda x, ids: click_model().fit(click_rows(), batch_size=2**32 + 5), "fewer than 2"),
    ],
)
def test_mistakes_are_named(mistake, text):
    with ol.Model(), pytest.raises((ol.Error, TypeError), match=text):
        mistake(ol.input("x", 3), ol.input("ids", dtype="int64", ragged=True))


@pytest.mark.parametrize(
    "formula",
    [
        lambda x, n: 2 - x * 3 + x / 4 - 1,
        lambda x, n: -(x**2) + 2**x + x**0.5 + 1 / x,
        lambda x, n: (n + 1) * 0.5 + n / 2 + x * n,
        lambda x, n: (x > 2) * x + (n <= 1),
        lambda x, n: x[:, 1:] * x[..., :-1] + x[:, -1].reshape(-1, 1),
        lambda x, n: x.sum(1, keepdims=True) - x.mean(0) * np.array([1, 2, 3]),
    ],
)
def test_arithmetic_is_numpys(formula):
    x, n = np.array([[1, 2, 3], [4, 5, 6]], np.float32), np.array([[1], [3]])
    with ol.Model() as model:
        y = formula(ol.input("x", 3), ol.input("n", dtype=int))
    np.testing.assert_allclose(model(x, n, fetch=y), formula(x, n), rtol=1e-5)


@pytest.mark.parametrize(
    ("formula", "dtypes"),
    [
        (lambda x, y: x * math.inf, ("float32", "float32")),
        (lambda x, y: x * (y * 2**40), ("int32", "int64")),
        (lambda x, y: x * (y / 3), ("float32", "float64")),
        (lambda x, y: x < 2**40, ("int32", "int32")),
        (lambda x, y: x * np.array([0.1, 0.2]) + y[:, np.int64(0) :], ("float64", "float64")),
    ],
)
def test_arithmetic_loses_no_digits(formula, dtypes):
    x, y = (np.array([[1, 7]], dtype) for dtype in dtypes)
    with ol.Model() as model:
        result = formula(ol.input("x", 2, x.dtype), ol.input("y", 2, y.dtype))
    assert model(x, y, fetch=result).tolist() == formula(x, y).tolist()


def test_a_constant_holds_any_id():
    with ol.Model() as model:
        same = ops.equal(ol.input("ids", dtype="int64"), ol.constant(2**63 + 5))
    assert model([2**63 + 5, 2**63], fetch=same).tolist() == [[True], [False]]


def test_a_weight_belongs_to_a_row_at_any_rank():
    with ol.Model() as model:
        x = ol.input("x", [2, 1])
        losses = ol.losses.squared_error(x, x * 0, weight=ol.input("weight"), mean=False)
    assert model(np.ones((2, 2, 1)), [1, 0], fetch=losses).ravel().tolist() == [1, 1, 0, 0]


def test_a_padding_above_the_table_is_never_written_to():
    with ol.Model() as model:
        rows = layers.embedding(ol.input("ids", dtype="int64"), 5, 2, padding=10**10)
    model.minimize(rows.sum(), optim.SGD(0.1, l2=0.1))
    with pytest.raises(ol.Error, match=r"sum .* holds row 10000000000 at position 1"):
        model.step([1, 10**10])


def test_an_attribute_that_is_a_keyword():
    with ol.Model() as model:
        y = ops.softshrink(ol.input("x"), lambda_=2)
    assert model([5], fetch=y) == 3


def test_list_outputs():
    with ol.Model() as model:
        x = ol.input("x", [2, 3])
        parts = [*ops.split(x, axis=2, sections=[1, 2]), *ops.unstack(x, axis=1)]
    assert [part.shape for part in model(np.zeros((5, 2, 3)), fetch=parts)] == [
        (5, 2, 1),
        (5, 2, 2),
        (5, 3),
        (5, 3),
    ]


def test_initialisers():
    with ol.Model() as model:
        for name, init in {
            "number": 2,
            "array": np.full((200, 50), 3.0),
            "uniform": ol.init.uniform(1, 2),
            "normal": ol.init.normal(0.5, 1),
            "xavier": None,
            "kaiming": ol.init.kaiming(),
        }.items():
            ol.parameter(name, [200, 50], init)
    moments = {
        name: pytest.approx((value.mean(), value.std()), abs=0.015) for name, value in model.scope.items()
    }
    assert moments == {
        "number": (2, 0),
        "array": (3, 0),
        "uniform": (1.5, 12**-0.5),
        "normal": (1, 0.5),
        "xavier": (0, (2 / 250) ** 0.5),
        "kaiming": (0, 0.1),
    }


@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_control_flow_has_values_and_gradients(device):
    with ol.Model(device=device) as model:
        x, w = ol.input("x"), ol.parameter("w", 1, 2.0)
        _, power = layers.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y * w), [ol.constant(0), x])
        loss = layers.cond(x.sum() > 0, lambda: power * w, lambda: -power).sum()
    model.minimize(loss, optim.SGD(0.1))
    assert [value.item() for value in model([1], fetch=[loss, "w@GRAD"])] == [16, 32]
    assert [value.item() for value in model([-1], fetch=[loss, "w@GRAD"])] == [8, 12]


@pytest.mark.parametrize("layer", [lambda x: ops.sum([x, x]), ops.sequence_reverse])
def test_gradients_pass_through_ops_whose_gradients_are_other_ops(layer):
    with ol.Model() as model:
        y = layer(ol.input("x", ragged=True) * ol.parameter("w", 1, 1.0))
        model.minimize(y.sum(), optim.SGD(1))
    value, gradient = model([[1, 2]], fetch=[y, "w@GRAD"])
    assert gradient == value.values.sum()


def test_a_gradient_is_never_dropped_in_silence():
    with ol.Model() as model:
        x = layers.fc(ol.input("x"), 2)
        mean = layers.layer_norm(x).outputs["Mean"]
        with pytest.raises(ol.Error, match="no gradient passes through its output Mean"):
            model.minimize(x.sum() + mean.sum(), optim.SGD(1))
        model.minimize(x.sum() + mean.detach().sum(), optim.SGD(1))


def test_a_variable_cannot_leak_from_a_branch():
    with ol.Model():
        x, inner = ol.input("x"), []
        layers.cond(x.sum() > 0, lambda: inner.append(x * 2) or x, lambda: x)
        with pytest.raises(ol.Error, match="only as a result"):
            inner[0] + 1


def one_weight(*optimizers):
    """The gradient of w is [3, 4], and that of the table 12 in row 1, from two look-ups."""
    with ol.Model() as model:
        w = ol.parameter("w", 2, np.array([1.0, -2.0]))
        rows = layers.embedding(ol.constant([[1], [1]]), 3, 1, name="table", init=1.0)
        model.minimize((w * [3, 4]).sum() + 6 * rows.sum(), *optimizers)
    return model


@pytest.mark.parametrize(
    ("optimizer", "w", "table"),
    [
        (optim.SGD(1), [-2, -6], [1, -11, 1]),
        (optim.SGD(1, l2=0.5), [-2.5, -5], [0.5, -11.5, 0.5]),
        (optim.SGD(1, l1=0.5), [-2.5, -5.5], [0.5, -11.5, 0.5]),
        (optim.SGD(1, clip_value=3.5), [-2, -5.5], [1, -2.5, 1]),
        (optim.SGD(1, clip_norm=6.5), [-0.5, -4], [1, -5, 1]),
        (optim.SGD(1, parameters=["w"]), [-2, -6], [1, 1, 1]),
        (optim.Momentum(1, 0.5, nesterov=True), [-3.5, -8], [1, -17, 1]),
        (optim.Adam(0.5), [0.5, -2.5], [1, 0.5, 1]),
        (optim.AdamW(0.5, weight_decay=0.2), [0.4, -2.3], [0.9, 0.4, 0.9]),
        (optim.Adagrad(1, start=25), [1 - 3 / 34**0.5, -2 - 4 / 41**0.5], [1, 1 / 13, 1]),
    ],
)
def test_one_step(optimizer, w, table):
    model = one_weight(optimizer)
    model.step()
    np.testing.assert_allclose(model.scope["w"], w, atol=1e-4)
    np.testing.assert_allclose(model.scope["table"].ravel(), table, atol=1e-4)


@pytest.mark.parametrize(
    "optimizer", [optim.RMSProp(0.01), optim.Adadelta(10), optim.Ftrl(0.3, l1=1e-4), optim.Lamb(0.05)]
)
def test_the_other_optimizers_learn(optimizer):
    first, *_, last = click_model(optimizer).fit(click_rows(), 6, batch_size=32).epochs
    assert last.loss < 0.9 * first.loss


def test_two_optimizers_share_the_parameters():
    model = one_weight(optim.SGD(1), optim.SGD(0.5, parameters=["table"]))
    model.step()
    assert (model.scope["w"].tolist(), model.scope["table"][1]) == ([-2, -6], -5)
    with pytest.raises(ol.Error, match="only one optimizer"):
        one_weight(optim.SGD(1), optim.SGD(1))


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        (schedules.exponential(1, 0.25, 2), [1, 0.5, 0.25, 0.125]),
        (schedules.exponential(1, 0.25, 2, staircase=True), [1, 1, 0.25, 0.25]),
        (schedules.linear(1, 0, 2), [1, 0.5, 0, 0]),
        (schedules.cosine(1, 0, 3), [1, 0.75, 0.25, 0]),
        (schedules.piecewise([1, 3], [3, 2, 1]), [3, 2, 2, 1]),
        (schedules.warmup(lambda step: 1 + step, 2), [0.5, 2, 3, 4]),
    ],
)
def test_schedules(schedule, rates):
    model = one_weight(optim.SGD(schedule))
    assert [model.step(fetch="learning_rate").item() for _ in rates] == pytest.approx(rates, abs=1e-6)
    assert model.scope["w"][0] == pytest.approx(1 - 3 * sum(rates), abs=1e-5)


def test_norms_learn_their_statistics_only_in_training():
    with ol.Model() as model:
        x = ol.input("x", 2)
        normed = [
            layers.batch_norm(x, momentum=0.5, name="batch"),
            layers.data_norm(x, prior_rows=2, name="data"),
            layers.layer_norm(x),
        ]
        model.minimize(layers.fc(normed, 1).mean(), optim.SGD(0.1))
    batch = np.array([[1, 2], [3, 6]], np.float32)
    np.testing.assert_allclose(model(batch, fetch=normed), [batch, batch, [[-1, 1]] * 2], rtol=1e-4)
    model.step(batch)
    assert model.scope["batch.mean"].tolist() == [1, 2]
    np.testing.assert_allclose(
        [model.scope["data.size"], model.scope["data.sum"]], [[4, 4], [4, 8]], rtol=1e-5
    )


def test_losses():
    with ol.Model() as model:
        x, label, weight = ol.input("x", 2), ol.input("label", dtype="int64"), ol.input("weight")
        losses = [
            ol.losses.cross_entropy(x, label, weight=weight),
            ol.losses.binary_cross_entropy(x[:, 1], label),
            ol.losses.squared_error(x[:, :1], label),
        ]
    values = model([[0, math.log(3)], [0, 0]], [1, 0], [2, 0], fetch=losses)
    assert [value.item() for value in values] == pytest.approx([math.log(4 / 3), math.log(8 / 3) / 2, 0.5])


def test_a_program_draws_itself_and_names_stay_text():
    with ol.Model() as model:
        ops.relu(ol.input("<x> & y"))
    texts = [
        node.text
        for node in ElementTree.fromstring(model._repr_svg_()).iter("{http://www.w3.org/2000/svg}text")
    ]
    assert texts[::2] == ["<x> & y", "relu"]
    assert "adam" in click_model().training_program._repr_svg_()
