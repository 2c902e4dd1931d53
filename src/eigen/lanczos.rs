//! Block Lanczos with full reorthogonalisation and thick restarts.
//!
//! It keeps an orthonormal basis Q with A·Q = Q·H + W·Eᵀ, where H = QᵀA·Q is small and W is what
//! the newest block's image has outside Q. An eigenpair (θ, y) of H gives the Ritz pair (θ, Q·y),
//! whose residual is W·y_newest.

use fastrand::Rng;

use super::forecast::Forecast;
use super::{Components, Eigenpairs, Operator, Request, extend_basis};
use crate::error::Result;
use crate::linalg::{
    self, Accum, Columns, Mat, MatRef, add_scaled, inner_products, par_multiply, product,
    symmetric_eigen,
};
use crate::parallel::Context;
use crate::tuning::{FLAT_SPECTRUM_RISK, dense_eigen_flops, ritz_flops};

const DEFAULT_ITERATIONS: usize = 1000;

/// The most basis vectors for `count` pairs: enough that even flat spectra seldom restart.
fn capacity(order: usize, count: usize, block: usize) -> usize {
    order.min(5 * count + 16 * block + 64)
}

/// The memory that [`solve`] needs with its widest first block.
pub fn bytes(order: usize, count: usize) -> f64 {
    let vectors = capacity(order, count, 16);
    8.0 * order as f64 * (vectors + 3 * count + 96) as f64 + super::dense::bytes(vectors, vectors)
}

/// `None` if it runs out of iterations, if its rival has become cheaper,
/// or if more than `request.most` pairs are wanted.
pub fn solve(
    context: &Context,
    operator: &mut dyn Operator,
    request: &Request,
) -> Result<Option<Eigenpairs>> {
    let mut block = operator.pass_cost().block(operator.order(), request.most);
    let mut spent = 0.0;
    loop {
        let Some(pairs) = iterate(context, operator, request, block, &mut spent)? else {
            return Ok(None);
        };
        let count = pairs.values.len();
        let bounds = request.residual_bounds(&pairs.values, count, operator.scale(), 1);
        // Distinct values often lie within a hundred float32 bounds of each other.
        let margin = if operator.scale().epsilon > f64::EPSILON { 10.0 } else { 100.0 };
        if !may_miss_copies(&pairs.values, &bounds, margin, block) {
            return Ok(Some(pairs));
        }
        block = count.min(4 * block);
    }
}

/// A block of b vectors finds at most b copies of a repeated eigenvalue, so b of them
/// followed by a smaller one may stand for more.
fn may_miss_copies(values: &[f64], bounds: &[f64], margin: f64, block: usize) -> bool {
    let last = values[values.len() - 1];
    let mut runs = values.windows(block).zip(bounds);
    runs.any(|(run, bound)| {
        run[0] - run[block - 1] <= margin * bound && run[block - 1] - last > bound / 2.0
    })
}

/// One iteration is the passes that multiply as many vectors as there are pairs, plus one.
fn passes_per_iteration(count: usize, block: usize) -> usize {
    count.div_ceil(block) + 1
}

fn iterate(
    context: &Context,
    operator: &mut dyn Operator,
    request: &Request,
    block: usize,
    spent: &mut f64,
) -> Result<Option<Eigenpairs>> {
    let (n, cost) = (operator.order(), operator.pass_cost());
    // Counting half of the work done bounds the loss where the forecasts are too hopeful.
    let is_outdone = |spent: f64, ahead: f64| spent / 2.0 + ahead > request.rival_flops;
    if *spent > 0.0 && is_outdone(*spent, cost.lanczos_with(n, request.most, block)) {
        return Ok(None);
    }
    let capacity = capacity(n, request.most, block);
    let mut krylov = Krylov::new(context, n, capacity, block, request.seed)?;
    let iterations = request.max_iterations.unwrap_or(DEFAULT_ITERATIONS);
    let passes = iterations.saturating_mul(passes_per_iteration(request.most, block));
    // A test can cost many passes, so tests are put off until they are likely to succeed.
    let least = if let Components::Count(count) = request.wanted { count } else { 0 };
    let mut next_test = least.div_ceil(block) + 4;
    let mut forecast = Forecast::default();
    for pass in 1..=passes {
        krylov.step(context, operator)?;
        let size = krylov.size();
        let is_full = size + krylov.next > capacity;
        let (step_flops, test_flops) = (cost.step(n, size, block), dense_eigen_flops(size, least));
        *spent += step_flops;
        let test_in_passes = test_flops / step_flops;
        if pass < next_test && test_in_passes > 0.02 && !is_full && krylov.next > 0 && pass < passes
        {
            continue;
        }

        *spent += test_flops;
        let scale = operator.scale();
        let mut count = None;
        let (values, rotation) =
            symmetric_eigen(context, krylov.projected.clone().as_mut(), |values| {
                count = request.wanted.count(values, scale);
                if krylov.next == 0 {
                    count = Some(request.wanted.count_of_all(values, scale));
                }
                // A restart keeps the wanted vectors and a third of the others.
                count.map_or(0, |count| if is_full { count + (size - count) / 3 } else { count })
            })?;
        let Some(count) = count.filter(|&count| count <= request.most || !is_full) else {
            if is_full || size > 2 * request.most + 4 * block {
                return Ok(None);
            }
            next_test = pass + size / (2 * block);
            continue;
        };
        let wanted = rotation.subcols(0, count);
        let bounds = request.residual_bounds(&values, count, scale, n);
        let residuals = krylov.residuals(context, wanted)?;
        if residuals.iter().zip(&bounds).all(|(residual, bound)| residual <= bound) {
            return krylov.ritz_pairs(context, &values, wanted).map(Some);
        }
        let to_go = forecast.passes_to_go(pass, block, &values[..count], &residuals, &bounds);
        let end = capacity.min(size + to_go as usize * block);
        let steps = to_go * cost.step(n, size.midpoint(end), block);
        // An early forecast is the least sure, and an early retreat the cheapest.
        let ahead = if 2 * size < end {
            FLAT_SPECTRUM_RISK * (steps + ritz_flops(end, count))
        } else {
            steps + dense_eigen_flops(end, count)
        };
        if is_outdone(*spent, ahead) {
            return Ok(None);
        }
        // The dearer a test, the better it is to come late.
        let wait = if test_in_passes < 0.5 {
            0.6 * to_go + 0.3
        } else {
            to_go + 0.5 * test_in_passes.sqrt()
        };
        next_test = pass + wait.ceil() as usize;
        if is_full {
            krylov.restart(context, &values, rotation.as_ref())?;
        }
    }
    Ok(None)
}

struct Krylov {
    /// Q, followed by the next block.
    basis: Columns,
    /// The lower triangle of H.
    projected: Mat<f64>,
    /// W.
    leftover: Mat<f64>,
    /// The width of the next block; 0 once Q spans everything.
    next: usize,
    /// The first column of Q that the next block's image has a part along.
    coupled: usize,
    rng: Rng,
}

impl Krylov {
    fn new(
        context: &Context,
        order: usize,
        capacity: usize,
        block: usize,
        seed: u64,
    ) -> Result<Self> {
        let (mut basis, mut rng) = (Columns::zeros(order, capacity + block)?, Rng::with_seed(seed));
        extend_basis(context, basis.first_mut(block), 0, &mut rng)?;
        Ok(Self {
            basis,
            projected: Mat::new(),
            leftover: Mat::new(),
            next: block,
            coupled: 0,
            rng,
        })
    }

    fn size(&self) -> usize {
        self.projected.nrows()
    }

    fn step(&mut self, context: &Context, operator: &mut dyn Operator) -> Result<()> {
        let (start, end) = (self.size(), self.size() + self.next);
        let mut image = operator.apply(context, self.basis.first(end).get(.., start..))?;
        let neighbours = self.basis.first(end).get(.., self.coupled..);
        let overlap = inner_products(context, image.as_ref(), neighbours)?;
        par_multiply(context, image.as_mut(), Accum::Add, -1.0, neighbours, overlap.transpose())?;
        self.projected.resize_with(end, end, |_, _| 0.0);
        self.projected.get_mut(start.., self.coupled..).copy_from(overlap);

        self.next = self.next.min(operator.order() - end);
        let mut grown = self.basis.first_mut(end + self.next);
        grown.as_mut().get_mut(.., end..).copy_from(image.subcols(0, self.next));
        (self.leftover, self.coupled) = (image, start);
        extend_basis(context, grown, end, &mut self.rng)
    }

    fn next_block(&self) -> MatRef<'_, f64> {
        self.basis.first(self.size() + self.next).get(.., self.size()..)
    }

    /// The residual norms of the Ritz vectors Q·rotation. W lies in the span of the next block.
    fn residuals(&self, context: &Context, rotation: MatRef<'_, f64>) -> Result<Vec<f64>> {
        let coupling = inner_products(context, self.next_block(), self.leftover.as_ref())?;
        let residuals = product(context, coupling.as_ref(), rotation.get(self.coupled.., ..))?;
        Ok((0..residuals.ncols()).map(|j| linalg::norm(residuals.col_as_slice(j))).collect())
    }

    fn ritz_pairs(
        &self,
        context: &Context,
        values: &[f64],
        rotation: MatRef<'_, f64>,
    ) -> Result<Eigenpairs> {
        let vectors = product(context, self.basis.first(self.size()), rotation)?;
        let mut images =
            product(context, self.leftover.as_ref(), rotation.get(self.coupled.., ..))?;
        for (j, &value) in values[..vectors.ncols()].iter().enumerate() {
            add_scaled(images.col_as_slice_mut(j), value, vectors.col_as_slice(j));
        }
        Ok(Eigenpairs::new(values, vectors, Some(images)))
    }

    /// Shrinks Q to the Ritz vectors Q·rotation.
    fn restart(
        &mut self,
        context: &Context,
        values: &[f64],
        rotation: MatRef<'_, f64>,
    ) -> Result<()> {
        let kept = rotation.ncols();
        let vectors = product(context, self.basis.first(self.size()), rotation)?;
        let next_block = self.next_block().to_owned();
        let (mut head, mut tail) = self.basis.first_mut(kept + self.next).split_at_col_mut(kept);
        head.copy_from(vectors);
        tail.copy_from(next_block);
        self.projected = linalg::diagonal(&values[..kept]);
        self.coupled = 0;
        Ok(())
    }
}
