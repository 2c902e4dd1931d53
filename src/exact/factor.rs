//! A low-rank factor K ≈ F·Fᵀ of a positive semidefinite kernel.
//!
//! On low-dimensional data it is exact to rounding, and K is never formed. Otherwise it starts
//! and steers a Davidson iteration, which needs a fraction of Lanczos's passes.

use crate::accuracy::{AGREEMENT_SHARE, DOUBLE_SHARE, NULL_SHARE, RESOLVED_SHARE, Scale, radius};
use crate::data::{Rows, Weights};
use crate::eigen::davidson::Approximation;
use crate::eigen::{Components, Eigenpairs, Operator};
use crate::error::Result;
use crate::features::{Explicit, PivotedCholesky};
use crate::gram::{Centred, Centring};
use crate::kernel::PackedRows;
use crate::linalg::{self, Columns};
use crate::parallel::Context;
use crate::plan::Job;

pub struct Factor {
    /// Centred.
    columns: Columns,
    explicit: Explicit,
    /// The trace of the remainder K − F·Fᵀ, and its largest diagonal entry.
    remainder: (f64, f64),
    /// The trace of K.
    pub trace: f64,
    /// What tiles lack of K.
    offset: f64,
}

impl Factor {
    /// Grows for as long as its accuracy earns it. `None` if it would be of no use.
    pub fn grow(
        context: &Context,
        job: &Job,
        packed: &PackedRows<f64>,
        rows: &Rows<'_>,
        weights: &Weights,
        capacity: usize,
        seed: u64,
    ) -> Result<Option<Self>> {
        let mut cholesky = PivotedCholesky::new(context, packed, rows, capacity, seed)?;
        context.begin("low-rank factor", capacity);
        let trace = cholesky.trace(weights);
        let mut is_growing = cholesky.grow(context)?;
        while is_growing
            && cholesky.rank() < job.factor_rank((trace / cholesky.error(weights).0).log10())
        {
            is_growing = cholesky.grow(context)?;
        }
        let (rank, remainder) = (cholesky.rank(), cholesky.error(weights));
        let (can_start, may_be_exact) = (
            job.starts_from_factor() && rank >= job.least_rank(),
            remainder.0 <= DOUBLE_SHARE * trace,
        );
        if rank == 0 || !(may_be_exact || can_start) {
            return Ok(None);
        }
        let wanted = match job.wanted {
            Components::Count(count) if may_be_exact => Components::Count(count.min(rank)),
            _ => Components::Count(rank),
        };
        let mut columns = cholesky.into_factor();
        let explicit = Explicit::of_factor(context, &mut columns, rank, weights, wanted)?;
        Ok(Some(Self { columns, explicit, remainder, trace, offset: packed.kernel.offset() }))
    }

    fn rank(&self) -> usize {
        self.explicit.moments.mean.len()
    }

    /// A preconditioner needs all the axes, where an exact factor needs only the wanted ones.
    pub fn find_all_axes(&mut self, context: &Context) -> Result<()> {
        let (rank, Explicit { moments, axes, .. }) = (self.rank(), &mut self.explicit);
        if axes.values.len() < rank {
            *axes = moments.axes(context, Components::Count(rank), moments.scale())?;
        }
        Ok(())
    }

    pub fn values(&self) -> &[f64] {
        &self.explicit.axes.values
    }

    /// About how far its eigenvalues fall below the true ones.
    pub fn shortfall(&self) -> f64 {
        self.remainder.0 / self.rank() as f64
    }

    /// How many of its pairs are wanted; `None` if it has too few.
    pub fn count(&self, wanted: Components) -> Option<usize> {
        let scale = self.explicit.moments.scale();
        wanted.count(self.values(), Scale { trace: scale.trace + self.remainder.0, ..scale })
    }

    /// The answer, if the remainder E is too small to show in it. No eigenvalue moves by more than
    /// trace(E), and no entry of E·v exceeds √(trace·largest). The second bound is loose, so
    /// where it fails, `operator` may measure E·v in one pass.
    pub fn solve(
        &self,
        context: &Context,
        wanted: Components,
        operator: Option<&mut Centred<'_>>,
    ) -> Result<Option<(Eigenpairs, Centring)>> {
        let (values, (trace, largest), count) = (self.values(), self.remainder, self.count(wanted));
        let (first, last) = (values[0], count.map_or(0.0, |count| values[count - 1].max(0.0)));
        let resolved = values.iter().rfind(|&&value| value >= last.max(RESOLVED_SHARE * first));
        let score_error = (trace / resolved.unwrap_or(&first)).sqrt() * largest.sqrt();
        let allowed = AGREEMENT_SHARE * (first / self.explicit.moments.weight).sqrt();
        let is_proven = score_error <= allowed;
        if !(trace <= DOUBLE_SHARE * last + NULL_SHARE * first && (is_proven || operator.is_some()))
        {
            return Ok(None);
        }
        let (wanted, factor) =
            (count.map_or(wanted, Components::Count), self.columns.first(self.rank()));
        let (mut pairs, mut centring) = self.explicit.solve_factor(context, factor, wanted)?;
        if let Some(operator) = operator.filter(|_| !is_proven)
            && largest_score_error(context, operator, &pairs)? > allowed
        {
            return Ok(None);
        }
        (pairs.error, centring.scale.trace) = (pairs.error + trace, centring.scale.trace + trace);
        linalg::add_constant(&mut centring.row_means, -self.offset);
        Ok(Some((pairs, centring)))
    }

    /// The start of a Davidson iteration for `count` pairs, with `block` vectors.
    pub fn approximation(&self, count: usize, block: usize) -> Approximation<'_> {
        Approximation {
            factor: self.columns.first(self.rank()),
            axes: self.explicit.axes.vectors.as_ref(),
            values: self.values(),
            block,
            roughness: self.shortfall() / self.values()[count - 1],
        }
    }
}

/// How far `transform` would put a resolved component's scores from √λ·v.
fn largest_score_error(
    context: &Context,
    operator: &mut Centred<'_>,
    pairs: &Eigenpairs,
) -> Result<f64> {
    let values = &pairs.values;
    let count = values.iter().take_while(|&&value| value >= RESOLVED_SHARE * values[0]).count();
    let mut residuals = operator.apply(context, pairs.vectors.subcols(0, count))?;
    let errors = values[..count].iter().enumerate().map(|(j, value)| {
        linalg::add_scaled(residuals.col_as_slice_mut(j), -value, pairs.vectors.col_as_slice(j));
        radius(residuals.col_as_slice(j)) / value.sqrt()
    });
    Ok(errors.fold(0.0, f64::max))
}
