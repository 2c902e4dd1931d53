"""Remove noise from handwritten digits. Writes digits.png."""

import matplotlib.pyplot as plt
import numpy as np
from kpca import KernelPCA
from sklearn.datasets import load_digits

digits = load_digits().data / 16
train, clean = digits[:1500], digits[1500:]
noisy = clean + np.random.default_rng(0).normal(scale=0.3, size=clean.shape)

versions = {
    "clean": clean,
    "noisy": noisy,
    "linear PCA": KernelPCA(0.9).fit(train).denoise(noisy),
    "denoised, rbf": KernelPCA(0.9, kernel="rbf", gamma="median").fit(train).denoise(noisy),
}
figure, axes = plt.subplots(4, figsize=(8, 4.5), layout="constrained")
for ax, (name, images) in zip(axes, versions.items(), strict=True):
    title = f"{name}: mean squared error {np.mean((images - clean) ** 2):.4f}"
    print(title)
    ax.imshow(np.hstack(images[:12].reshape(-1, 8, 8)), cmap="gray_r", vmin=0, vmax=1)
    ax.set_title(title, fontsize="medium")
    ax.set_axis_off()
figure.savefig("digits.png")
