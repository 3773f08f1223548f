import dataclasses
import io
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from saved_results import RESULTS, X, labels, y
from scipy import sparse

import riata

matplotlib.use("agg")
AWKWARD = [r"$\nonsense{$", "_hidden", "<script>&", "a\nb", "long" * 100, 7]

KEPT_CLASSES = {"loss": "multinomial", "alphas": [0.1, 0.01], "keep": True}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def rendered(ax):
    ax.figure.savefig(io.BytesIO(), format="raw", dpi=30)
    return ax


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("name", RESULTS)
def test_every_result_draws_and_shows_a_table(name):
    result, ax = RESULTS[name](), pyplot.figure().add_subplot()
    assert result.plot(ax=ax) is ax
    assert ax.has_data()
    page = ElementTree.fromstring(result._repr_html_())
    assert page.find("code").text == repr(result)
    assert len(page.findall(".//tbody/tr")) >= 2


@pytest.mark.parametrize("x", ["alpha", "df", "norm"])
def test_a_path_draws_its_coefficients(x):
    path = riata.path(X, y, alphas=6)
    coefs, ax = path.coefs.toarray(), path.plot(x, top=2)
    positions = {"alpha": path.alphas, "df": path.df, "norm": np.abs(coefs).sum(axis=1)}[x]
    assert legend(ax) == ["a b", "age"]
    np.testing.assert_allclose(ax.lines[1].get_xydata().T, [positions, coefs[:, 3]])


def test_a_million_features_stay_legible():
    path = riata.path(X, y, alphas=2)
    coefs = sparse.csr_array(np.outer([0.5, 1], np.arange(10**6)))
    model = path.model._replace(n_features=10**6, feature_names=None)
    wide = dataclasses.replace(path, coefs=coefs, model=model)
    ax = wide.plot()
    assert legend(ax)[:2] == ["x999999", "x999998"]
    assert len(legend(ax)) + len(ax.collections[0].get_segments()) == 300
    assert len(wide[1].plot().patches) == 20
    assert len(wide[1]._repr_html_()) < 2000


def test_the_validation_curve_has_both_errors_and_both_alphas():
    cv = RESULTS["cross_validation"]()
    ax = rendered(cv.plot())
    held_out, training, least, simplest, _ = ax.lines
    np.testing.assert_array_equal(held_out.get_ydata(), cv.mean_error)
    np.testing.assert_array_equal(training.get_ydata(), cv.train_error)
    assert (least.get_xdata()[0], simplest.get_xdata()[0]) == (cv.alpha_min, cv.alpha_1se)
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert band.max() == pytest.approx((cv.mean_error + cv.std_error).max())


def test_names_stay_plain_text():
    classes = np.char.add(r"$\bad{$<i>", labels.astype(str))
    path = riata.path(X.set_axis(AWKWARD, axis=1), y, alphas=[0.1, 0])
    assert {*AWKWARD[:3], "a b", "7"} < set(legend(rendered(path.plot())))
    ticks = rendered(path[1].plot()).get_yticklabels()
    assert AWKWARD[0] in [tick.get_text() for tick in ticks]
    fit = riata.solve(X, classes, 0.05, loss="multinomial")
    assert legend(rendered(fit.plot())) == fit.classes.tolist()
    cv = riata.cross_validate(X.set_axis(AWKWARD, axis=1), classes, **KEPT_CLASSES)
    assert legend(rendered(cv.plot_calibration())) == fit.classes.tolist()
    assert any(AWKWARD[0] in label for label in legend(rendered(cv.plot_path(top=18))))
    for result, name in ((path[1], "<script>&"), (fit, fit.classes[0])):
        assert name in ElementTree.fromstring(result._repr_html_()).itertext()


def test_a_sparse_fit_can_be_given_names():
    path, names = riata.path(sparse.csc_array(X), y, alphas=3), np.array([*"abcdef"])
    assert legend(path.plot(top=2, feature_names=names)) == ["d", "a"]
    assert path[1].plot(feature_names=names).get_yticklabels()[0].get_text() == "d"
    assert path.feature_names is None


def test_degenerate_results_draw():
    one_fold = riata.cross_validate(X, y, alphas=[0], cv=[(np.arange(30), np.arange(30, 40))])
    for result in (riata.solve(X, y, 99), riata.path(X, y, alphas=[99]), one_fold, riata.History()):
        assert rendered(result.plot()).get_xlabel()


def test_histories_draw_what_was_recorded():
    history = riata.History()
    fit = riata.solve(X, y, 0.1, solver="ista", callback=history)
    assert history.objective[-1] == pytest.approx(fit.objective)
    assert rendered(history.plot()).lines[0].get_ydata()[0] == history.dual_gap[0]
    assert legend(history.plot(label="two", ax=history.plot(label="one"))) == ["one", "two"]
    stochastic = riata.solve_stochastic(X, y, 0.1, validation=(X, y))
    assert legend(stochastic.plot_history()) == ["objective", "loss", "validation_loss"]


def test_bad_arguments_are_named_and_open_no_figure():
    path = RESULTS["path"]()
    bad_names = [("feature_names", names) for names in (["a"], dict.fromkeys("abcdef"), 6)]
    for name, value in (("x", "lambda"), ("top", -1), ("ax", "left"), *bad_names):
        with pytest.raises((TypeError, ValueError), match=f"^{name} "):
            path.plot(**{name: value})
    assert not pyplot.get_fignums()


def test_without_matplotlib_only_plots_fail():
    script = (
        "import sys; sys.modules['matplotlib'] = None; import riata\n"
        "fit = riata.solve([[1], [2]], [1, 2], 0.1); fit._repr_html_(); fit.plot()"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'ImportError: plots need matplotlib: pip install "riata[plot]"' in run.stderr


STANDARDISED = {
    "solve": lambda X, y, **options: riata.solve(X, y, 0.01, **options),
    "ridge": lambda X, y, **options: riata.solve(X, y, 0.01, l1_ratio=0, **options),
    "folds": lambda X, y, **options: riata.cross_validate(X, y, alphas=9, **options).best,
    "relax": lambda X, y, **options: riata.relax(riata.solve(X, y, 0.01, **options), X, y),
    "mcp": lambda X, y, **options: riata.solve_penalized(X, y, 0.01, penalty="mcp", **options),
    "subset": lambda X, y, **options: riata.best_subset(X, y, 3, **options),
    "stochastic": lambda X, y, **options: riata.solve_stochastic(X, y, 0.01, **options),
}


@pytest.mark.parametrize("kind", STANDARDISED)
def test_standardised_fits_rank_by_effect(kind):
    Z = np.random.default_rng(0).standard_normal((100, 3))
    fit = STANDARDISED[kind](Z * [1e4, 1, 1e-3], Z @ [3, -2, 1], standardize=True)
    assert fit.top() == list(enumerate(fit.coef))
    widths = [bar.get_width() for bar in fit.plot().patches]
    np.testing.assert_allclose(widths, Z.std(axis=0) * [3, -2, 1], atol=0.05)
    assert fit._repr_html_().index(">x0") < fit._repr_html_().index(">x2")


def test_a_standardised_path_names_its_strongest_curve_and_keeps_only_used_scales():
    Z = np.random.default_rng(0).standard_normal((100, 30))
    path = riata.path(Z * np.geomspace(1e4, 1, 30), 3 * Z[:, 0] + Z[:, 29], standardize=True)
    assert path.plot(top=1).get_legend().get_texts()[0].get_text() == "x0"
    assert np.flatnonzero(path[1].model.scales).tolist() == [0]


def test_the_error_and_the_positive_class_are_named():
    X = np.random.default_rng(0).standard_normal((100, 3))
    labels = np.where(X[:, 0] + X[::-1, 1] > 0, "spam", "ham")
    cv = riata.cross_validate(X, labels, loss="logistic", scoring="auc", alphas=5)
    assert cv.plot().get_ylabel() == "1 - AUC"
    assert "1 - AUC" in repr(cv)
    for text in (repr(cv), repr(cv.best), cv.best.plot().get_title()):
        assert "positive class 'spam'" in text


def test_an_overfitted_tail_does_not_set_the_axis():
    rng = np.random.default_rng(0)
    Z = rng.standard_normal((50, 38))
    cv = riata.cross_validate(Z, Z[:, 0] + rng.standard_normal(50), alphas=30, eps=1e-4)
    bottom, top = cv.plot().get_ylim()
    assert bottom < cv.mean_error.min() < cv.mean_error[0] < top < cv.mean_error[-1] / 2


def test_every_ratio_is_drawn():
    cv = RESULTS["cross_validation"]()
    ax, (other,) = cv.plot(), {0.5, 1} - {cv.l1_ratio}
    assert legend(ax)[-1] == f"l1_ratio={other:g}"
    np.testing.assert_array_equal(ax.lines[-1].get_ydata(), cv.by_l1_ratio[other].mean_error)


def test_a_path_names_the_first_to_enter_counts_features_and_marks_the_choices():
    Z = np.random.default_rng(0).standard_normal((100, 3))
    cv = riata.cross_validate(Z * [1, 0.05, 1], Z[:, 0] + Z[:, 1], alphas=15, eps=1e-4)
    assert cv.path[-1].coef.argmax() == 1
    ax = rendered(cv.plot_path(top=1))
    assert legend(ax) == ["x0", "alpha_min", "alpha_1se"]
    assert [line.get_xdata()[0] for line in ax.lines[-2:]] == [cv.alpha_min, cv.alpha_1se]
    assert ax.get_legend().get_window_extent().x0 >= ax.get_window_extent().x1
    counts = {fit.alpha: str(np.count_nonzero(fit.coef)) for fit in cv.path}
    ticks = ax.child_axes[0].get_xticklabels()
    assert len(ticks) > 4
    assert all(tick.get_text() == counts[tick.get_position()[0]] for tick in ticks)


def test_calibration_compares_means_in_bins_of_held_out_predictions():
    cv = riata.cross_validate(X, y > 0, loss="logistic", alphas=[0.1, 0.03], keep=True)
    chances = 1 / (1 + np.exp(-cv.held_out[:, cv.index_min]))
    bins = np.argsort(chances).reshape(4, 10)
    drawn = rendered(cv.plot_calibration(bins=4)).lines[0].get_xydata().T
    np.testing.assert_allclose(drawn, [chances[bins].mean(axis=1), (y > 0)[bins].mean(axis=1)])


def test_calibration_with_an_exposure_compares_rates():
    counts, years, weights = np.round(np.exp(y / 2)), np.linspace(0.5, 2, 40), np.arange(40) % 3
    given = {"loss": "poisson", "exposure": years, "sample_weight": weights, "alphas": [0.1]}
    cv = riata.cross_validate(X, counts, keep=True, **given)
    totals = np.array([np.nansum(weights * np.exp(cv.held_out[:, 0])), weights @ counts])
    (point,) = cv.plot_calibration(bins=1).lines[0].get_xydata()
    np.testing.assert_allclose(point, totals / (weights @ years))


def test_calibration_needs_kept_predictions_of_a_mean():
    with pytest.raises(ValueError, match="keep=True"):
        RESULTS["cross_validation"]().plot_calibration()
    cv = riata.cross_validate(X, y > 0, loss="squared_hinge", alphas=[0.1], keep=True)
    with pytest.raises(ValueError, match="predicts no mean"):
        cv.plot_calibration()


def test_calibration_bars_stay_among_probabilities():
    cv = riata.cross_validate(X, y > 0, loss="logistic", alphas=[0.1], keep=True)
    ends = np.array(cv.plot_calibration().collections[0].get_segments())[..., 1]
    assert 0 <= ends.min() < ends.max() <= 1


@pytest.mark.parametrize("eps", [0.9, 0.3, 0.06, 0.021, 0.015, 1e-4])
def test_the_labels_of_alpha_do_not_overlap(eps):
    ax = rendered(riata.path(X, y / 300, alphas=5, eps=eps).plot())
    low, high = sorted(ax.get_xlim())
    labels = ax.get_xticklabels(which="both")
    shown = [each for each in labels if each.get_text() and low <= each.get_position()[0] <= high]
    boxes = [each.get_window_extent() for each in shown]
    assert len(boxes) >= 2
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
