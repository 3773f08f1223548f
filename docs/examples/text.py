"""A logistic lasso finds the few words that tell good reviews from bad, in generated text."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

import riata

rng = np.random.default_rng(0)
telling = {
    "bad": ["dull", "awful", "clumsy", "tedious", "flat"],
    "good": ["superb", "moving", "witty", "fresh", "gripping"],
}


def review(label):
    """Forty words of filler, a few common and most rare, and three that lean towards the label."""
    filler = [f"word{rank}" for rank in (50_000 ** rng.random(40)).astype(int)]
    leanings = [label if rng.random() < 0.7 else rng.choice(list(telling)) for _ in range(3)]
    return " ".join(filler + [rng.choice(telling[leaning]) for leaning in leanings])


labels = rng.choice(list(telling), 1500)
vectorizer = CountVectorizer()
X = vectorizer.fit_transform(map(review, labels))  # sparse, and it stays so

cv = riata.cross_validate(X[:1000], labels[:1000], loss="logistic", alphas=30, eps=0.01)
accuracy = np.mean(cv.best_1se.predict(X[1000:]) == labels[1000:])

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
cv.plot(ax=left)
cv.best_1se.plot(top=12, feature_names=vectorizer.get_feature_names_out(), ax=right)
right.set_title(f"{X.shape[1]:,} words; test accuracy {accuracy:.0%}")

if __name__ == "__main__":
    plt.show()
