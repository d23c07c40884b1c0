"""Arrays as people save them give the same data as clean ones, or a message that names the cause."""

import io
import zipfile

import numpy as np
import pytest

import cl_bench
from cl_bench.data import Sources
from support.runs import run

X = np.random.default_rng(0).integers(0, 256, (60, 6, 7, 3), dtype=np.uint8)
Y = np.arange(60) % 3


def load(**arrays):
    np.savez("data.npz", **arrays)
    return Sources().own(["data.npz"])[0][0][1]


FORMS = {
    "channels first": {"x": X.transpose(0, 3, 1, 2), "y": Y},
    "floats to 1": {"x": X / 255, "y": Y},
    "floats to 255": {"x": X.astype(np.float32), "y": Y},
    "wide integers": {"x": X.astype(np.int64), "y": Y.astype(np.uint8)},
    "16 bits": {"x": X.astype(np.uint16) * 257, "y": Y},
    "alpha": {"x": np.concatenate([X, np.full_like(X[..., :1], 255)], 3), "y": Y},
    "fortran order": {"x": np.asfortranarray(X), "y": Y},
    "capital X": {"X": X, "y": Y, "notes": np.array("anything")},
    "float labels": {"x": X, "y": Y.astype(float)},
    "a column": {"x": X, "y": Y[:, None]},
    "one-hot": {"x": X, "y": np.eye(3)[Y]},
    "from 1": {"x": X, "y": Y + 1},
    "strings": {"x": X, "y": np.array(["a 2", "a 10", "é"])[Y]},
    "bytes": {"x": X, "y": Y.astype("S")},
}


@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_the_arrays_does_not_matter(form):
    clean, found = load(x=X, y=Y), load(**FORMS[form])
    assert found.content_hash() == clean.content_hash()
    assert list(found.classes) == {"from 1": ["1", "2", "3"], "strings": ["a 2", "a 10", "é"]}.get(
        form, ["0", "1", "2"]
    )


def test_the_split_is_stratified_even_for_unequal_classes():
    data = load(x=X, y=np.array([0] * 50 + [1] * 7 + [2] * 2 + [3]))
    assert np.bincount(data.test.y, minlength=4).tolist() == [10, 1, 1, 0]
    assert np.array_equal(load(x_train=X[:50], y_train=Y[:50], x_test=X[50:], y_test=Y[50:]).test.y, Y[50:])


def spoiled(array, value):
    array = array.astype(float)
    array.reshape(len(array), -1)[17, 0] = value
    return array


FAULTS = {
    "NaN or infinity in sample 17": {"x": spoiled(X, np.nan), "y": Y},
    "NaN at row 17": {"x": X, "y": spoiled(Y, np.nan)},
    "0.5 at row 17": {"x": X, "y": spoiled(Y, 0.5)},
    "not one-hot: row 17": {"x": X, "y": spoiled(np.eye(3)[Y], 1)},
    "60 samples in x and 59 labels": {"x": X, "y": Y[1:]},
    "scale is not clear": {"x": X / 128 - 1, "y": Y},
    "which axis holds the channels": {"x": X[:, :3], "y": Y},
    "Python objects": {"x": X, "y": Y.astype(object)},
    "holds images, labels": {"images": X, "labels": Y},
    "two scales": {"x_train": X / 255, "y_train": Y, "x_test": X / 1, "y_test": Y},
    "two shapes": {"x_train": X, "y_train": Y, "x_test": X[:, 1:], "y_test": Y},
    "no samples": {"x": X[:0], "y": Y[:0]},
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named(message):
    with pytest.raises(cl_bench.UsageError, match=message):
        load(**FAULTS[message])


def test_a_data_set_of_a_plugin_has_no_test_class_that_training_lacks():
    with pytest.raises(cl_bench.UsageError, match="class '3' is in the test split"):
        cl_bench.data.from_arrays(X, Y, X, Y + 1)


def test_the_size_is_checked_from_the_header():
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)})
    with zipfile.ZipFile("huge.npz", "w") as archive:
        archive.writestr("x.npy", header.getvalue())
    with pytest.raises(cl_bench.UsageError, match="the limit is 16 GiB"):
        Sources().own(["huge.npz"])


@pytest.mark.parametrize("strategy", ["openvae", "limix", "dgr", "patch-lda"])
@pytest.mark.slow
def test_feature_vectors_in_any_units_are_learned(strategy):
    rng, y = np.random.default_rng(0), np.arange(250) % 5
    x = (3 * rng.normal(size=(5, 12))[y] + rng.normal(size=(250, 12))) * np.geomspace(1, 300, 12) + 5000
    np.savez("table.npz", x=x, y=y)
    record = run(strategy, "split", data="table.npz", options={"train.epochs": 15, "train.batch_size": 16})
    assert [experience.labels for experience in record.scenario.experiences] == [[0, 1, 2], [3, 4]]
    assert record.metrics.final_accuracy > 0.8
    predictions = cl_bench.load(record.folder).predict(x)
    assert np.mean([prediction.label == str(label) for prediction, label in zip(predictions, y, strict=True)]) > 0.8
