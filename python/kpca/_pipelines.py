"""The parts of a pipeline that ends in one of our estimators, or of such an estimator alone."""

from typing import Any

from sklearn.pipeline import Pipeline

from ._sklearn import transformed_columns


def last_step(estimator: Any) -> Any:
    """Return the estimator that ends a pipeline, or the estimator itself."""
    return last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def earlier_steps(estimator: Any) -> list[Any]:
    """Return the transformers that rows pass through before the last step."""
    if not isinstance(estimator, Pipeline):
        return []
    steps = [step for _, step in estimator.steps[:-1] if step not in (None, "passthrough")]
    return steps + earlier_steps(estimator[-1])


def dropped_columns(estimator: Any) -> set[int]:
    """Return the raw columns that a fitted pipeline drops in an opening ``ColumnTransformer``."""
    # Whoever has one has imported it already; others would wait for it in `import kpca`.
    from sklearn.compose import ColumnTransformer

    if isinstance(estimator, Pipeline):
        return dropped_columns([*earlier_steps(estimator), last_step(estimator)][0])
    if not isinstance(estimator, ColumnTransformer):
        return set()
    return set(range(estimator.n_features_in_)) - transformed_columns(estimator)
