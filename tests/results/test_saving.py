import dataclasses
import datetime
import decimal
import enum
import fractions
import inspect
import io
import json
import os
import pickle
import subprocess
import sys
import typing
import uuid

import numpy as np
import pandas as pd
import pytest
from saved_results import FOLDER, OTHERS, RESULTS, X, behaviour, labels, public_names, y
from scipy import sparse
from sklearn.base import BaseEstimator, clone

import riata
from riata._results.records import RECORDS

FIXTURES = sorted([*FOLDER.glob("*/*.npz"), *FOLDER.glob("*/*.pickle")])
posix = pytest.mark.skipif(os.name != "posix", reason="needs links and modes")


def saved(result):
    stream = io.BytesIO()
    result.save(stream)
    return stream.getvalue()


def round_trip(result):
    return riata.load(io.BytesIO(saved(result)))


def assert_same(a, b):
    assert type(a) is type(b)
    if dataclasses.is_dataclass(a):
        for field in dataclasses.fields(a):
            assert_same(getattr(a, field.name), getattr(b, field.name))
    elif isinstance(a, tuple):
        for pair in zip(a, b, strict=True):
            assert_same(*pair)
    elif sparse.issparse(a):
        assert_same(a.toarray(), b.toarray())
    elif isinstance(a, np.ndarray) and a.dtype.names:
        assert (a.dtype, a.tobytes()) == (b.dtype, b.tobytes())
    else:
        np.testing.assert_array_equal(a, b, strict=True)


def edited(result, edit):
    members = dict(np.load(io.BytesIO(saved(result))))
    edit(members)
    stream = io.BytesIO()
    np.savez(stream, **members)
    return io.BytesIO(stream.getvalue())


@pytest.fixture(scope="module")
def fit():
    return RESULTS["fit"]()


@pytest.mark.parametrize("name", RESULTS)
def test_every_field_survives(name, tmp_path):
    result = RESULTS[name]()
    result.save(tmp_path / "model")
    assert os.listdir(tmp_path) == ["model"]
    assert_same(riata.load(str(tmp_path / "model")), result)
    with np.load(tmp_path / "model", allow_pickle=False) as members:
        assert not any(array.dtype.hasobject for array in members.values())


def opened(file):
    return riata.load(file) if file.suffix == ".npz" else pickle.loads(file.read_bytes())


@pytest.mark.parametrize("file", FIXTURES, ids=lambda file: f"{file.parent.name}/{file.name}")
def test_files_from_earlier_versions_are_whole_and_behave_as_they_did(file):
    thing, expected = opened(file), np.load(file.with_suffix(".npy"))
    assert repr(thing)
    if file.stem in RESULTS:  # saving reads every field, and so misses any that has no default
        assert_same(behaviour(round_trip(thing)), behaviour(thing))
    if isinstance(thing, BaseEstimator):  # cloning reads every parameter
        assert repr(clone(thing)) == repr(thing)
    if expected.dtype.kind == "f":
        fits_anew = isinstance(thing, riata.Solver) or file.stem.endswith("unfitted")
        atol = 1e-5 if fits_anew else 1e-12  # it may stop at another point
        np.testing.assert_allclose(behaviour(thing), expected, atol=atol)
    else:
        np.testing.assert_array_equal(behaviour(thing), expected)


def test_every_public_class_has_a_pickle():
    files = [file for file in FIXTURES if file.suffix == ".pickle"]
    assert {file.stem for file in files} == {*RESULTS, *OTHERS}
    classes = {each for each in public_names().values() if isinstance(each, type)}
    assert classes <= {type(opened(file)) for file in files}


@pytest.mark.parametrize(("reader", "name"), [("pickle", "posterior"), ("joblib", "stream")])
def test_a_released_pickle_opens_before_riata_is_imported(reader, name):
    code = f"import sys, {reader}; {reader}.load(open(sys.argv[1], 'rb'))"
    subprocess.run([sys.executable, "-c", code, FOLDER / "v1" / f"{name}.pickle"], check=True)


def test_pickles_name_no_module_that_may_move():
    functions = [each for each in public_names().values() if inspect.isfunction(each)]
    things = [opened(file) for file in FIXTURES if file.suffix == ".pickle"]
    instances = [each for each in things if not isinstance(each, dict | Warning)]
    assert b"riata._" not in pickle.dumps([functions, instances]).replace(b"riata._pickles", b"")


def test_public_names_lead_to_their_source_and_types():
    for name, each in public_names().items():
        assert name in inspect.getsource(each)
        typing.get_type_hints(each)


def test_every_result_type_has_a_fixture():
    covered = {type(riata.load(file)).__name__ for file in FIXTURES if file.suffix == ".npz"}
    public = {name for name in riata.__all__ if name in RECORDS}
    assert covered == public


class Level(enum.IntEnum):
    LOW, HIGH = 1, 2


NAMES = {
    "integers": [5, 4, 3, 2**70, -1, 0],
    "floats": [0.1, 0.2, 1e300, -1.0, np.inf, 3.0],
    "mixed": ["1", 1, None, np.nan, b"\xff", "nul\0"],
    "numpy": pd.Index([np.int8(1), np.float32(0.1), np.str_(""), np.bytes_(b""), 2, 3], object),
    "levels": pd.MultiIndex.from_product([["a", "b"], [1, 2, 3]]),
    "timestamps": pd.date_range("2020-01-01", periods=6, freq="1001ns", tz="Europe/Paris"),
    "periods": pd.period_range("2020", periods=6, freq="Q"),
    "durations": pd.timedelta_range("1s", periods=6),
    "intervals": pd.interval_range(0.0, 3.0, 6),
    "missing": ["a", pd.NA, pd.NaT, frozenset({1}), Level.LOW, False],
    "library": [
        datetime.date(2020, 1, 2),
        datetime.datetime(2020, 1, 2, 3),
        datetime.timedelta(1, 2, 3),
        decimal.Decimal("0.10"),
        fractions.Fraction(1, 3),
        uuid.UUID(int=7),
    ],
}


@pytest.mark.parametrize("kind", NAMES)
def test_feature_names_still_match_the_frame(kind):
    frame = X.set_axis(NAMES[kind], axis=1)
    fit = riata.solve(frame, y, 0.1)
    loaded = round_trip(fit)
    assert loaded.feature_names == fit.feature_names
    np.testing.assert_array_equal(loaded.predict(frame), fit.predict(frame))
    with pytest.raises(ValueError, match="columns of X differ"):
        loaded.predict(X)


@pytest.mark.parametrize("dtype", [object, "U", "S", "T"])
def test_labels_keep_their_type(dtype):
    fit = riata.solve(X, labels.astype("U").astype(dtype), 0.05, loss="multinomial")
    assert_same(round_trip(fit).predict(X), fit.predict(X))


def test_a_name_that_needs_pickle_is_refused():
    fit = riata.solve(X.set_axis([object(), *"abcde"], axis=1), y, 0.1)
    with pytest.raises(TypeError, match="in feature_names"):
        saved(fit)


def test_a_subclass_needs_no_code(fit):
    @dataclasses.dataclass(frozen=True, eq=False)
    class Tagged(riata.Fit):
        tags: tuple

    tagged = Tagged(**vars(fit), tags=("a", np.arange(3)))
    assert_same(round_trip(tagged), tagged)


def test_coefficients_are_stored_sparsely(fit):
    coef = np.zeros(10**6)
    coef[[7, 999_999]] = 1.5, -2
    wide = dataclasses.replace(fit, coef=coef)
    assert sum(array.nbytes for array in np.load(io.BytesIO(saved(wide))).values()) < 2000
    np.testing.assert_array_equal(round_trip(wide).coef, coef)


@pytest.mark.parametrize("step", ["numpy.lib.format.write_array", "os.fsync"])
@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
def test_a_failed_save_leaves_the_old_file(fit, tmp_path, monkeypatch, step, failure):
    def fail(*args, **keywords):
        raise failure

    file = tmp_path / "model.npz"
    file.write_bytes(b"old")
    monkeypatch.setattr(step, fail)
    with pytest.raises(failure):
        fit.save(file)
    assert file.read_bytes() == b"old"
    assert os.listdir(tmp_path) == ["model.npz"]


@posix
def test_saving_keeps_a_link_and_a_mode(fit, tmp_path):
    file, link = tmp_path / "model", tmp_path / "link"
    file.touch(0o600)
    link.symlink_to(file)
    fit.save(link)
    assert link.is_symlink()
    assert file.stat().st_mode & 0o777 == 0o600
    assert_same(riata.load(file), fit)


def test_bad_files_are_named(fit, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"model\.npz"):
        fit.save(tmp_path / "absent" / "model.npz")
    with pytest.raises(FileNotFoundError):
        riata.load(tmp_path / "absent")
    for bad in (3, None, io.StringIO()):
        for call in (fit.save, riata.load):
            with pytest.raises(TypeError, match="file must be"):
                call(bad)


def test_damage_is_reported_or_harmless(fit):
    whole = saved(fit)
    for length in range(0, len(whole), 37):
        with pytest.raises(ValueError, match="damaged"):
            riata.load(io.BytesIO(whole[:length]))
    messages = []
    for position in range(0, len(whole), 3):
        changed = bytearray(whole)
        changed[position] ^= 0x11
        try:
            loaded = riata.load(io.BytesIO(changed))
        except ValueError as error:
            messages.append(str(error))
        else:
            assert saved(loaded) == whole
    assert messages
    assert all("damaged" in message for message in messages)


def test_other_files_are_refused(fit):
    def shorten(members):
        name = next(name for name in members if name.startswith("coef"))
        members[name] = members[name][1:]

    def pickled(members):
        members["table"] = np.array([{}])

    for file in (*(edited(fit, edit) for edit in (dict.clear, shorten, pickled)), io.BytesIO(b"a")):
        with pytest.raises(ValueError, match="damaged, or was not saved by riata"):
            riata.load(file)


@pytest.mark.parametrize("new", [None, ["Novel", {}], ["Sample", {"novel": 1}]])
def test_a_newer_file_asks_for_an_upgrade(fit, new):
    def edit(members):
        if new is None:
            members["format_version"] = members["format_version"] + 1
        else:
            members["table"] = np.frombuffer(json.dumps([new]).encode(), np.uint8)

    with pytest.raises(ValueError, match="newer version: upgrade"):
        riata.load(edited(fit, edit))
