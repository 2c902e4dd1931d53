//! The working types as records of the current format version, and back.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::arrays::{StoredRows, Values, damaged, matrix, read_matrix};
use super::{v1, v2};
use crate::data::{Rows, Weights};
use crate::eigen::Components;
use crate::error::{Error, Result};
use crate::estimator::{Method, State};
use crate::exact::{Exact, Ordination};
use crate::features::{Moments, Sums, Whitening};
use crate::kernel::{Gamma, InputTransform, KernelType, Parameters, PreparedKernel};
use crate::model::{Expansion, LearnedInverse, Model};
use crate::nystrom::Nystrom;
use crate::plan::EigenSolver;
use crate::settings::Settings;
use crate::source::Source;

/// A type that can be saved. It cannot be named outside the crate.
pub trait Stored: Sized {
    type Record<'a>: Serialize + Deserialize<'a>;

    fn record(&self) -> Self::Record<'_>;

    fn restore(record: Self::Record<'_>) -> Result<Self>;
}

/// For an enum whose record has the same variants.
macro_rules! same_variants {
    ($name:ident: $($variant:ident $(($value:ident))?),*) => {
        impl Stored for $name {
            type Record<'a> = v1::$name;

            fn record(&self) -> v1::$name {
                match *self { $(Self::$variant $(($value))? => v1::$name::$variant $(($value))?,)* }
            }

            fn restore(record: v1::$name) -> Result<Self> {
                Ok(match record { $(v1::$name::$variant $(($value))? => Self::$variant $(($value))?,)* })
            }
        }
    };
}

same_variants!(Gamma: Value(value), Scale, Auto, Median);
same_variants!(Components: Count(count), VarianceShare(share), All);
same_variants!(EigenSolver: Auto, Dense, Lanczos, PowerIteration);

impl Stored for KernelType {
    type Record<'a> = v2::Kernel<'a>;

    fn record(&self) -> v2::Kernel<'_> {
        let (name, Parameters { gamma, degree, coef0, nu }) = self.described();
        v2::Kernel { name, gamma: gamma.record(), degree, coef0, nu }
    }

    fn restore(v2::Kernel { name, gamma, degree, coef0, nu }: v2::Kernel<'_>) -> Result<Self> {
        let parameters = Parameters { gamma: Gamma::restore(gamma)?, degree, coef0, nu };
        Self::named(name, parameters).ok_or_else(|| damaged("its kernel is unknown to this kpca"))
    }
}

impl Stored for Exact {
    type Record<'a> = v1::Exact;

    fn record(&self) -> v1::Exact {
        let Self { solver, tolerance, max_iterations, cache_megabytes, remove_zero_eig, .. } =
            *self;
        v1::Exact {
            solver: solver.record(),
            tolerance,
            max_iterations,
            cache_megabytes,
            remove_zero_eig,
        }
    }

    fn restore(record: v1::Exact) -> Result<Self> {
        let v1::Exact { solver, tolerance, max_iterations, cache_megabytes, remove_zero_eig } =
            record;
        let solver = EigenSolver::restore(solver)?;
        Ok(Self {
            solver,
            tolerance,
            max_iterations,
            cache_megabytes,
            remove_zero_eig,
            forced: None,
            cluster: None,
        })
    }
}

impl Stored for Ordination {
    type Record<'a> = v1::Exact;

    fn record(&self) -> v1::Exact {
        self.0.record()
    }

    fn restore(record: v1::Exact) -> Result<Self> {
        Exact::restore(record).map(Self)
    }
}

impl Stored for Nystrom {
    type Record<'a> = v1::Nystrom<'a>;

    fn record(&self) -> v1::Nystrom<'_> {
        v1::Nystrom {
            n_landmarks: self.n_landmarks,
            landmarks: self.landmarks.as_deref().map(StoredRows::of),
        }
    }

    fn restore(v1::Nystrom { n_landmarks, landmarks }: v1::Nystrom<'_>) -> Result<Self> {
        Ok(Self {
            n_landmarks,
            landmarks: landmarks.map(|rows| rows.read().map(Arc::new)).transpose()?,
        })
    }
}

fn rows_record<'a>(kernel: &'a PreparedKernel, rows: &'a Rows<'_>) -> v2::Source<'a> {
    let InputTransform { n_features, dense_columns, shift, .. } = kernel.input.clone();
    let basis = v2::Basis {
        rows: StoredRows::of(rows),
        dense_columns,
        shift,
        has_offset: kernel.has_offset,
    };
    v2::Source { kernel: kernel.function.kind.record(), n_features, basis: Some(basis) }
}

impl Stored for Source<'static> {
    type Record<'a> = v2::Source<'a>;

    fn record(&self) -> v2::Source<'_> {
        match self {
            Self::Rows(kernel, rows) => rows_record(kernel, rows),
            Self::Matrix(kind, n_features) => {
                v2::Source { kernel: kind.record(), n_features: *n_features, basis: None }
            }
        }
    }

    fn restore(v2::Source { kernel, n_features, basis }: v2::Source<'_>) -> Result<Self> {
        let kind = KernelType::restore(kernel)?;
        match (kind.function(), basis) {
            (Some(function), Some(v2::Basis { rows, dense_columns, shift, has_offset })) => {
                let input =
                    InputTransform { n_features, dense_columns, shift, scaling: function.scaling };
                let rows = rows.read()?;
                if !input.suits(&rows) {
                    return Err(damaged("its coordinates do not suit its rows"));
                }
                let kernel = PreparedKernel::restored(function, input, has_offset, &rows).map_err(
                    |error| match error {
                        Error::Computation(why) => damaged(&why),
                        other => other,
                    },
                )?;
                Ok(Self::Rows(kernel, Arc::new(rows)))
            }
            (None, None) => Ok(Self::Matrix(kind, n_features)),
            _ => Err(damaged("its kernel does not suit its rows")),
        }
    }
}

impl Stored for Whitening {
    type Record<'a> = v1::Whitening<'a>;

    fn record(&self) -> v1::Whitening<'_> {
        v1::Whitening { pivots: self.pivots.clone(), inverse: Values::of_triangle(&self.inverse) }
    }

    fn restore(v1::Whitening { pivots, inverse }: v1::Whitening<'_>) -> Result<Self> {
        Ok(Self { pivots, inverse: inverse.read_triangle()? })
    }
}

/// With their total weight and its unit.
impl Stored for Sums {
    type Record<'a> = (v1::Sums<'a>, f64, f64);

    fn record(&self) -> Self::Record<'_> {
        let Moments { count, weight, mean, scatter } = &self.moments;
        let moments = v1::Moments {
            count: *count,
            mean: Values::of(mean),
            scatter: Values::of_triangle(scatter),
        };
        (v1::Sums { moments, diagonal: self.diagonal }, *weight, self.unit)
    }

    fn restore((v1::Sums { moments, diagonal }, weight, unit): Self::Record<'_>) -> Result<Self> {
        let (mean, scatter) = (moments.mean.read()?, moments.scatter.read_triangle()?);
        Ok(Self {
            moments: Moments { count: moments.count, weight, mean, scatter },
            diagonal,
            unit,
        })
    }
}

/// For a cluster's workers.
#[cfg(feature = "python")]
impl Stored for crate::nystrom::Span {
    type Record<'a> = (v2::Source<'a>, v1::Whitening<'a>, bool);

    fn record(&self) -> Self::Record<'_> {
        (rows_record(&self.kernel, &self.landmarks), self.whitening.record(), self.is_single)
    }

    fn restore((source, whitening, is_single): Self::Record<'_>) -> Result<Self> {
        let (source, whitening) =
            (Source::restore(source)?, Arc::new(Whitening::restore(whitening)?));
        let (kernel, landmarks) = source.rows("a span needs landmarks")?;
        Ok(Self { kernel: kernel.clone(), landmarks: Arc::clone(landmarks), whitening, is_single })
    }
}

impl Stored for Model {
    type Record<'a> = v2::Model<'a>;

    fn record(&self) -> v2::Model<'_> {
        let expansion = match &self.expansion {
            Expansion::Eigenvectors { vectors, row_means } => v1::Weights::Eigenvectors {
                vectors: matrix(vectors),
                row_means: Values::of(row_means),
            },
            Expansion::Landmarks { coefficients, offsets, whitening, sums } => {
                v1::Weights::Landmarks {
                    coefficients: matrix(coefficients),
                    offsets: Values::of(offsets),
                    whitening: whitening.record(),
                    sums: sums.record().0,
                }
            }
        };
        let learned = self.learned.as_ref().map(|learned| v1::LearnedInverse {
            scores: StoredRows::of(&learned.scores),
            coefficients: matrix(&learned.coefficients),
            mean: Values::of(&learned.mean),
        });
        let eigenvalues = Values::of(self.eigenvalues.as_slice().expect("it came from a vector"));
        let Self { trace, n_samples, is_single, .. } = *self;
        v2::Model {
            source: self.source.record(),
            expansion,
            eigenvalues,
            trace,
            n_samples,
            is_single,
            learned,
            positive_sum: self.positive_sum,
            weights: self.weights.each.as_deref().map(Values::of),
            total_weight: self.weights.total,
            unit_weight: self.weights.unit,
        }
    }

    fn restore(record: v2::Model<'_>) -> Result<Self> {
        let expansion = match record.expansion {
            v1::Weights::Eigenvectors { vectors, row_means } => Expansion::Eigenvectors {
                vectors: read_matrix(&vectors)?,
                row_means: row_means.read()?,
            },
            v1::Weights::Landmarks { coefficients, offsets, whitening, sums } => {
                Expansion::Landmarks {
                    coefficients: read_matrix(&coefficients)?,
                    offsets: offsets.read()?,
                    whitening: Arc::new(Whitening::restore(whitening)?),
                    sums: Sums::restore((sums, record.total_weight, record.unit_weight))?,
                }
            }
        };
        let (source, eigenvalues) = (Source::restore(record.source)?, record.eigenvalues.read()?);
        let mut model = Self::new(
            source,
            expansion,
            eigenvalues,
            record.trace,
            record.n_samples,
            record.is_single,
        );
        let each = record.weights.map(|each| each.read::<f64>().map(Arc::from)).transpose()?;
        model.weights = Weights { each, total: record.total_weight, unit: record.unit_weight };
        model.positive_sum = model.positive_sum.max(record.positive_sum);
        if let Some(v1::LearnedInverse { scores, coefficients, mean }) = record.learned {
            model.learned = Some(LearnedInverse::new(
                scores.read()?,
                read_matrix(&coefficients)?,
                mean.read()?,
            ));
        }
        model.is_valid().then_some(model).ok_or_else(|| damaged("the model's shapes do not agree"))
    }
}

impl<M: Method + Stored> Stored for State<M> {
    type Record<'a> = v2::State<'a, M::Record<'a>>;

    fn record(&self) -> Self::Record<'_> {
        v2::State {
            kernel: self.settings.kernel.record(),
            components: self.settings.components.record(),
            seed: self.settings.seed,
            inverse_alpha: self.settings.inverse_alpha,
            method: self.method.record(),
            model: self.model.as_deref().map(Model::record),
            feature_names: self.feature_names.clone(),
            python_params: self.python_params.clone(),
        }
    }

    fn restore(record: Self::Record<'_>) -> Result<Self> {
        let v2::State {
            kernel,
            components,
            seed,
            inverse_alpha,
            method,
            model,
            feature_names,
            python_params,
        } = record;
        let (kernel, components) = (KernelType::restore(kernel)?, Components::restore(components)?);
        let model = model.map(Model::restore).transpose()?.map(Arc::new);
        let fits = |model: &Model| {
            M::owns(model)
                && feature_names.as_ref().is_none_or(|names| names.len() == model.n_features())
        };
        if !model.as_deref().is_none_or(fits) {
            return Err(damaged("the model does not suit its estimator"));
        }
        let settings = Settings { kernel, components, seed, inverse_alpha, allows_constant: false };
        Ok(Self { settings, method: M::restore(method)?, model, feature_names, python_params })
    }
}
