"""Per-class means, PCA and k-means on images in Parquet. It saves its plot as `digits.png`.

The images are scikit-learn's copy of the UCI handwritten digits, by E. Alpaydin and C. Kaynak.
"""

import tempfile
from pathlib import Path

from matplotlib.figure import Figure
from sklearn.datasets import load_digits

import arrowtensor as at


def principal_components(x, count):
    _, vectors = at.linalg.eigh(at.cov(x, rowvar=False))
    return (x - at.mean(x, axis=0)) @ vectors[:, ::-1][:, :count]


def k_means(x, centres, rounds):
    """Each round is one pass over `x`."""
    for _ in range(rounds):
        nearest = at.argmin(at.cdist(x, centres), axis=1)
        centres = at.group_by(nearest, size=len(centres)).mean(x).collect()
    return at.argmin(at.cdist(x, centres), axis=1)


def plot(means, points, labels, clusters):
    figure = Figure(figsize=(10, 6), layout="constrained")
    top, bottom = figure.subfigures(2, 1, height_ratios=[1, 4])
    top.suptitle("The mean image of each digit")
    for axes, image in zip(top.subplots(1, 10), means, strict=True):
        axes.imshow(image, cmap="gray_r")
        axes.set_axis_off()
    panels = {"By true digit": labels, "By k-means cluster": clusters}
    for axes, (title, colours) in zip(bottom.subplots(1, 2), panels.items(), strict=True):
        dots = axes.scatter(*points.T, c=colours, cmap="tab10", s=6)
        axes.set(title=title, xlabel="First component", ylabel="Second component")
    bottom.legend(*dots.legend_elements(), loc="outside right center")
    figure.savefig("digits.png")


def main(folder):
    data = load_digits()
    at.write_parquet({"image": data.images, "digit": data.target}, folder / "digits.parquet")

    digits = at.scan_parquet(folder / "digits.parquet")
    means = at.group_by(digits["digit"], size=10).mean(digits["image"]).collect()
    x = digits["image"].reshape(-1, 64).cache()
    clusters = k_means(x, means.reshape(10, 64), rounds=10)
    points, labels, clusters = at.collect(principal_components(x, 2), digits["digit"], clusters)

    print(f"k-means keeps {at.mean(clusters == labels):.0%} of the images with their own digit")
    plot(*(result.to_numpy() for result in (means, points, labels, clusters)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
