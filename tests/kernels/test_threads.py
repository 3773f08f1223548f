"""Threads change no result, and Ctrl-C leaves the process usable."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import LAYOUTS, SHAPES, random_case, random_matrix, random_signal
from scipy import sparse
from threadpoolctl import threadpool_info

import riata
from riata._kernels import threads as _threads
from riata._kernels.runner import Runner
from riata._kernels.threads import cpu_quota, usable_cores


@pytest.mark.parametrize(
    ("outputs", "options"),
    [(1, {}), (3, {}), (3, {"multi_task": True}), (2, {"loss": "huber"})],
    ids=["one target", "three", "shared support", "huber"],
)
@pytest.mark.parametrize("shape", [(12_000, 150), (150, 8000)], ids=["tall", "wide"])
@pytest.mark.parametrize("layout", ["C", "F", "csc", "csr"])
def test_any_number_of_threads_gives_the_same_bits(layout, shape, outputs, options):
    rng = np.random.default_rng(0)
    values = rng.random(shape, "f4")
    values *= values > 0.7
    X, Y = LAYOUTS[layout](values), random_signal(rng, values, outputs)
    first, *others = (
        riata.path(X, Y, alphas=10, eps=0.2, n_threads=count, **options) for count in (1, 2, 5)
    )
    for other in others:
        assert_array_equal(other.coefs.data, first.coefs.data)
        assert_array_equal(other.intercepts, first.intercepts)
        assert_array_equal(other.dual_gaps, first.dual_gaps)


def test_fits_in_many_threads_agree_with_serial_ones():
    def coefficients(case):
        return riata.path(case.X, case.y, alphas=10, eps=0.05, **case.options).coefs.toarray()

    cases = [random_case(shape, seed) for shape in SHAPES for seed in range(8)]
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(coefficients, cases))
    for case, coefs in zip(cases, together, strict=True):
        assert_array_equal(coefs, coefficients(case))


@pytest.mark.skipif(sys.platform == "darwin", reason="threadpoolctl cannot see Accelerate")
def test_blas_is_serial_during_a_fit_in_any_thread_and_restored_after():
    def blas_threads():
        return [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]

    def fit():
        riata.solve(X, y, alpha, callback=lambda *_: during.extend(blas_threads()))

    X = np.random.default_rng(0).normal(size=(400, 40))  # BLAS never shares out a tiny problem
    y, alpha = X[:, 0] - X[:, 1], 0.1
    before, during = blas_threads(), []
    fit()
    with ThreadPoolExecutor(3) as pool:
        for job in [pool.submit(fit) for _ in range(6)]:
            job.result()
    assert set(during) == {1}
    assert blas_threads() == before


@pytest.mark.parametrize("shape", [(3000, 100), (300, 300), (100, 3000)])
def test_threads_may_share_a_solver(shape):
    rng = np.random.default_rng(0)
    X = random_matrix(rng, *shape)
    targets = random_signal(rng, X, 6).T
    expected = [riata.solve(X, y, 0.05, standardize=True).coef for y in targets]
    with ThreadPoolExecutor(6) as pool:
        for _ in range(5):
            solver = riata.Solver(X, standardize=True)
            fits = pool.map(solver.solve, targets, [0.05] * 6)
            assert_allclose([fit.coef for fit in fits], expected, atol=1e-7)


def test_the_default_honours_omp_num_threads(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = usable_cores()
    for setting, expected in [("1", 1), ("1,4", 1), ("9999", cores), ("", cores), ("0", cores)]:
        monkeypatch.setenv("OMP_NUM_THREADS", setting)
        assert usable_cores() == expected


V1, V2 = "cpu,cpuacct/", "0::/pod/job"


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        (V2, {"pod/job/cpu.max": "max 100000", "pod/cpu.max": "300000 100000"}, 3),
        (V2, {"pod/job/cpu.max": "10000 100000", "pod/cpu.max": "300000 100000"}, 1),
        (V2, {"pod/job/cpu.max": "max 100000", "other/cpu.max": "1000 1000"}, None),
        ("3:cpu,cpuacct:/a", {V1 + "cpu.cfs_quota_us": "200", V1 + "cpu.cfs_period_us": "50"}, 4),
        ("3:cpu,cpuacct:/", {V1 + "cpu.cfs_quota_us": "-1", V1 + "cpu.cfs_period_us": "50"}, None),
        (None, {}, None),
    ],
)
def test_a_containers_quota_limits_the_default(groups, files, expected, tmp_path, monkeypatch):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cpu_quota(str(tmp_path)) == expected
    monkeypatch.setattr(_threads, "cpu_quota", lambda: 1)
    assert usable_cores() == 1


class PerThreadBlas(threading.local):
    """As MKL, where a thread's own limit overrides the process's unless it is 0."""

    internal_api, own = "mkl", 0

    def get_num_threads(self):
        return self.own or 8

    def set_num_threads(self, count):
        before, self.own = self.own, count
        return before


def test_a_blas_limit_per_thread_reaches_workers_and_is_restored_for_each_caller(monkeypatch):
    def overlapping_fit(_):
        with _threads.serial_blas:
            together.wait(60)
            runner = _threads.SerialBlasRunner(2)
            during = runner.map(lambda _: blas.get_num_threads(), range(4))
            runner.close()
            during.append(blas.get_num_threads())
        return set(during), blas.own

    blas, together = PerThreadBlas(), threading.Barrier(2)
    monkeypatch.setattr(_threads, "_blas_libraries", lambda per_thread: [blas] * per_thread)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(overlapping_fit, range(2))) == [({1}, 0)] * 2


@pytest.mark.parametrize("allowed", [0, 1, 2])
def test_a_fit_goes_on_with_the_threads_that_can_start(allowed, monkeypatch):
    def start(thread, really=threading.Thread.start):
        if threading.active_count() >= before + allowed:
            raise RuntimeError("can't start new thread")
        really(thread)

    X = np.random.default_rng(0).normal(size=(2000, 200))
    expected = riata.cross_validate(X, X[:, 0], alphas=3, n_threads=1).mean_error
    before = threading.active_count()
    monkeypatch.setattr(threading.Thread, "start", start)
    found = riata.cross_validate(X, X[:, 0], alphas=3, n_threads=4, progress=True)
    assert_array_equal(found.mean_error, expected)
    assert threading.active_count() == before


def test_a_failed_job_reaches_the_caller_and_leaves_the_runner_usable():
    runner = Runner(3)
    with pytest.raises(ZeroDivisionError):
        runner.map(lambda i: 1 / i, range(50))
    assert runner.map(abs, range(-3, 0)) == [3, 2, 1]
    runner.close()


def test_ctrl_c_prevails_over_an_earlier_failure():
    def job(number):
        together.wait(60)
        time.sleep(0.05 * number)
        raise (KeyboardInterrupt if number else ValueError)

    runner, together = Runner(2), threading.Barrier(2)
    with pytest.raises(KeyboardInterrupt):
        runner.map(job, range(2))
    runner.close()


def test_threads_change_no_bit_of_dual_ascent_on_folds():
    rng = np.random.default_rng(0)
    X = sparse.random_array((400, 5000), density=0.03, format="csr", rng=rng)
    options = {"loss": "logistic", "l1_ratio": 0, "solver": "dual", "alphas": [0.1, 0.01]}
    y = X @ rng.normal(size=5000) > 0
    one, many = (riata.cross_validate(X, y, n_threads=count, **options) for count in (1, 4))
    assert_array_equal(many.mean_error, one.mean_error)


def test_each_job_runs_once_however_the_helpers_sleep_and_wake():
    runner, rng = Runner(4), np.random.default_rng(0)
    for count in rng.integers(2, 9, 400):
        done = []
        assert runner.map(lambda i, done=done: done.append(i) or -i, range(count))[-1] == 1 - count
        assert sorted(done) == list(range(count))
        time.sleep(rng.choice([0, 0, 3e-4, 6e-4]))  # about as long as a helper spins
    runner.close()


def test_helpers_end_with_a_runner_that_was_never_closed():
    before, runner = set(threading.enumerate()), Runner(3)
    runner.map(abs, range(3))
    helpers = set(threading.enumerate()) - before
    del runner
    for helper in helpers:
        helper.join(60)
    assert len(helpers) == 2
    assert not any(helper.is_alive() for helper in helpers)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a safe fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_does_the_jobs_of_the_helpers_that_it_lacks():
    runner = Runner(3)
    runner.map(abs, range(3))
    if (child := os.fork()) == 0:
        os._exit(runner.map(abs, range(-3, 0)) != [3, 2, 1] or runner.close() or 0)
    runner.close()
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize("layout", ["C", "F", "csc", "csr"])
def test_threads_change_no_bit_of_a_large_support(layout, loss):
    rng = np.random.default_rng(0)
    values = random_matrix(rng, 9000, 450) * (rng.random((9000, 450)) < 0.1)
    values += 0.9 * np.roll(values, 1, axis=1)
    signal = values @ rng.normal(size=450)
    X, y = LAYOUTS[layout](values), signal if loss == "squared" else signal > 0
    one, many = (
        riata.path(X, y, alphas=6, eps=0.003, loss=loss, solver="cd", n_threads=count)
        for count in (1, 3)
    )
    assert one[-1].support.size > 320  # past one block of the Gram matrix and of the factor
    assert_array_equal(many.coefs.data, one.coefs.data)


LATE_FIT = """
import sys, threading, numpy as np, riata

def fit():
    threading.main_thread().join()
    X = np.random.default_rng(0).normal(size=(2000, 200))
    closed = open(sys.executable, "rb")
    closed.close()
    for sys.stderr in (sys.stderr, closed, None):
        print(riata.cross_validate(X, X[:, 7], n_threads=2, alphas=3, progress=True).best.support)

threading.Thread(target=fit).start()
"""


def test_a_fit_needs_neither_the_main_thread_nor_stderr():
    output = subprocess.check_output([sys.executable, "-c", LATE_FIT], text=True)
    assert output.split() == ["[7]"] * 3


ENDLESS_FITS = """
import signal
import numpy as np, riata
from scipy import sparse

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
rng = np.random.default_rng(0)
X = rng.normal(size=(400, 1)) + 0.01 * rng.normal(size=(400, 2000))
Y = rng.normal(size=(400, 64))
for matrix, y, options in [
    (X, Y[:, 0], dict(solver="ista", n_threads=1)),
    (X, Y, dict(solver="fista", n_threads=2)),
    (sparse.csc_array(X), Y, dict(solver="cd", n_threads=1)),
    (sparse.csr_array(X), Y, dict(n_threads=2)),
    (X, Y, dict(multi_task=True, n_threads=2)),
    (X, Y.argmax(axis=1), dict(loss="multinomial", n_threads=1)),
]:
    fitter = riata.Solver(matrix, tol=1e-12, max_iter=10**9, **options)
    try:
        print("started", flush=True)
        fitter.path(y, alphas=1000, eps=1e-6)
    except KeyboardInterrupt:
        print("interrupted", flush=True)
    print(fitter.solve(X[:, 0] > 0, 10.0).converged, flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_stops_a_fit_within_a_second_and_leaves_its_solver_usable():
    command = [sys.executable, "-c", ENDLESS_FITS]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child,
        ThreadPoolExecutor(1) as reader,
    ):

        def next_line(timeout=60):
            return reader.submit(child.stdout.readline).result(timeout).strip()

        try:
            for _ in range(6):
                assert next_line() == "started"
                time.sleep(0.3)
                child.send_signal(signal.SIGINT)
                assert next_line(timeout=1) == "interrupted"
                assert next_line() == "True"
            assert child.wait(60) == 0
        finally:
            child.kill()


def test_threads_that_share_a_new_solver_get_the_serial_answers():
    rng = np.random.default_rng(0)
    X = 10 * sparse.random_array((1000, 200_000), density=0.002, format="csc", rng=rng)
    targets, options = rng.normal(size=(4, 1000)), {"standardize": True, "n_threads": 1}
    alpha = 0.8 * riata.alpha_max(X, targets[0], **options)
    expected = [riata.solve(X, y, alpha, **options).objective for y in targets]
    with ThreadPoolExecutor(4) as pool:
        for _ in range(5):
            fits = pool.map(riata.Solver(X, **options).solve, targets, [alpha] * 4)
            assert_allclose([fit.objective for fit in fits], expected, rtol=1e-6)
