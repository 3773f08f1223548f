"""With many features and no penalty, each optimizer over-fits. Held-out rows say when to stop."""

import matplotlib.pyplot as plt
import numpy as np

import riata

rng = np.random.default_rng(0)
X = rng.standard_normal((600, 150)) + 0.5 * rng.standard_normal((600, 1))
y = X @ (0.15 * rng.standard_normal(150)) + rng.standard_normal(600)
train, held_out = (X[:200], y[:200]), (X[200:], y[200:])

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
for optimizer in ["sgd", "momentum", "nesterov", "adagrad", "adadelta", "rmsprop", "adam"]:
    fit = riata.solve_stochastic(*train, 0, optimizer=optimizer, validation=held_out)
    epochs = np.flatnonzero(fit.history["kept"])
    losses = fit.history["validation_loss"][epochs]
    left.plot(epochs + 1, losses, "o-", markevery=[losses.argmin()], label=optimizer)
left.set(xlabel="epoch", ylabel="validation loss", title="the dot is the fit that is returned")
left.legend(fontsize="small", ncols=2)
fit.plot_history(ax=right).set_title("adam")

if __name__ == "__main__":
    plt.show()
