"""The exceptions that kpca adds to Python's and scikit-learn's."""


class ComputationError(RuntimeError):
    """The kernel overflowed, or a solver did not converge."""


class ModelFileError(ValueError):
    """The file is damaged, is not a kpca model, or comes from a newer version."""
