"""Map generated fingerprints by Tanimoto similarity, and add candidates. Writes molecules.png."""

import kpca.plot
import numpy as np
from kpca import KernelPCA

N_BITS, N_SERIES = 2048, 5
rng = np.random.default_rng(0)
# A molecule has most of its series' scaffold, and three substituents out of sixty.
fragments = rng.random((12, N_BITS)) < 0.004
scaffolds = (rng.random((N_SERIES + 1, len(fragments))) < 0.4) @ fragments
substituents = rng.random((60, N_BITS)) < 0.003


def fingerprints(series):
    core = scaffolds[series] & (rng.random((len(series), N_BITS)) < 0.85)
    return core | substituents[rng.integers(len(substituents), size=(len(series), 3))].any(axis=1)


series = rng.integers(N_SERIES, size=2000)
library = fingerprints(series)
model = KernelPCA(10, kernel="tanimoto").fit(library)
print(f"Two components explain {model.explained_variance_ratio_[:2].sum():.1%} of the variance.")

ax = kpca.plot.projection(model, library, [f"series {index + 1}" for index in series])
print("Mean reconstruction error, which is high for what the map does not describe:")
for name, scaffold in {"more of series 1": 0, "a new scaffold": N_SERIES}.items():
    candidates = fingerprints(np.full(15, scaffold))
    print(f"  {name:17} {model.reconstruction_error(candidates).mean():.2f}")
    kpca.plot.projection(model, candidates, ax=ax, label=name)
ax.figure.savefig("molecules.png", dpi=90)
print("Wrote molecules.png.")
