"""Ordinate a generated table of species counts, and place new samples. Writes ordination.png."""

import kpca.plot
import matplotlib.pyplot as plt
import numpy as np
from kpca import PCoA

HABITATS = np.array(["forest", "meadow", "marsh", "field"])
N_SPECIES = 400
rng = np.random.default_rng(0)
# The logarithm of each species' abundance in each habitat.
typical = rng.normal(0, 1.5, N_SPECIES) + rng.normal(0, 1, (len(HABITATS), N_SPECIES))


def survey(n):
    """Counts from n samples of unequal size, and the habitat of each."""
    habitat = rng.integers(len(HABITATS), size=n)
    abundance = np.exp(typical[habitat] + rng.normal(0, 1.5, (n, N_SPECIES)))
    shares = abundance / abundance.sum(axis=1, keepdims=True)
    return rng.multinomial(rng.integers(200, 2000, n), shares), HABITATS[habitat]


def proportions(counts):
    """Otherwise Bray-Curtis would also measure the size of each sample."""
    return counts / counts.sum(axis=1, keepdims=True)


counts, habitats = survey(1200)
model = PCoA(10, metric="braycurtis").fit(proportions(counts))
print(f"Two axes explain {model.explained_variance_ratio_[:2].sum():.1%} of the variance.")

new_counts, new_habitats = survey(20)
placed = model.transform(proportions(new_counts))
nearest = np.linalg.norm(placed[:, None] - model.embedding_, axis=2).argmin(axis=1)
agreed = np.sum(habitats[nearest] == new_habitats)
print(f"{agreed} of {len(placed)} new samples land next to one from their own habitat.")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
kpca.plot.projection(model, proportions(counts), habitats, ax=left)
kpca.plot.projection(model, proportions(new_counts), new_habitats, ax=left, label="new samples")
kpca.plot.spectrum(model, ax=right)
figure.savefig("ordination.png", dpi=90)
print("Wrote ordination.png.")
