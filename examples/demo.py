"""Two rings and the Wine data, before and after Kernel PCA. Writes demo.png."""

import kpca.plot
import matplotlib.pyplot as plt
from kpca import KernelPCA
from sklearn.datasets import load_wine, make_circles
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

figure, axes = plt.subplots(2, 2, figsize=(9, 7.5), layout="constrained")
print("Accuracy of logistic regression on two components:")

rings, ring = make_circles(300, factor=0.3, noise=0.05, random_state=0)
for ax, kernel in zip(axes[0], ["linear", "rbf"], strict=True):
    model = KernelPCA(2, kernel=kernel, gamma=5)
    accuracy = make_pipeline(model, LogisticRegression()).fit(rings, ring).score(rings, ring)
    print(f"  rings, {kernel:9} {accuracy:.3f}")
    kpca.plot.projection(model, rings, ring, ax=ax).set_title(f"Rings, {kernel}: {accuracy:.0%}")

wines, grower = load_wine(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(wines, grower, test_size=0.2, random_state=0)
for ax, kernel in zip(axes[1], ["linear", "rbf"], strict=True):
    scaler, model = StandardScaler(), KernelPCA(2, kernel=kernel)
    pipeline = make_pipeline(scaler, model, LogisticRegression()).fit(X_train, y_train)
    accuracy = pipeline.score(X_test, y_test)
    print(f"  Wine,  {kernel:9} {accuracy:.3f}")
    kpca.plot.projection(model, scaler.transform(wines), grower, ax=ax)
    ax.set_title(f"Wine, {kernel}: {accuracy:.0%}")

figure.savefig("demo.png", dpi=80)
print("Wrote demo.png: before (linear PCA) on the left, after (rbf) on the right.")
