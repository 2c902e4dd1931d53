//! Runs a job's plan, from rows or a kernel matrix to eigenpairs.

use std::collections::VecDeque;
use std::sync::Arc;

use super::cluster::Cluster;
use super::factor::Factor;
use super::settings::Exact;
use super::store::Store;
use crate::accuracy::{Precision, has_clear_sign};
use crate::data::{Rows, Weights};
use crate::eigen::{Eigenpairs, Outcome, Request, Stop, davidson, dense, lanczos, power};
use crate::error::{Error, Result};
use crate::features::Explicit;
use crate::gram::{self, Centred, Centring, KernelProduct, Precomputed, Square};
use crate::linalg::Mat;
use crate::memory;
use crate::parallel::Context;
use crate::plan::{Job, Route, Step, tile_bytes};
use crate::real::Real;
use crate::settings::Settings;
use crate::source::Source;

const FEWER_COMPONENTS: &str = "set n_components to a smaller number and eigen_solver to \"auto\", \
                                which needs no n x n matrix, or use NystromKernelPCA";

/// For the progress report: making the matrix is about a tenth of the dense route, and an iteration
/// takes some twenty passes until its residuals tell better.
const DENSE_STAGES: f64 = 10.0;
const TYPICAL_PASSES: f64 = 20.0;

pub struct Solution {
    pub pairs: Eigenpairs,
    pub centring: Centring,
    pub step: Step,
    pub passes: usize,
}

#[allow(clippy::large_enum_variant, reason = "one at a time, never stored")]
enum Attempt {
    Solved(Solution),
    /// The route does not suit this data.
    Declined,
    Stopped(Stop),
}

pub fn solve<'a>(
    context: &'a Context,
    settings: &Settings,
    method: &'a Exact,
    source: &'a Source<'a>,
    input: &'a Rows<'a>,
    weights: &'a Weights,
) -> Result<Solution> {
    let job = method.job(context, settings, source, input)?;
    let is_matrix = matches!(source, Source::Matrix(..)) && job.workers.is_none();
    let matrix = is_matrix
        .then(|| {
            Precomputed::new(context, source.kind(), Square::new(source.kind(), input)?)
                .map(Arc::new)
        })
        .transpose()?;
    let mut single = Store::new(context, source, matrix.clone());
    let mut double = Store::new(context, source, matrix.clone());
    let mut run = Run {
        context,
        method,
        job,
        seed: settings.seed,
        source,
        weights,
        factor: None,
        guess: None,
        passes: 0,
    };
    let mut steps = VecDeque::from(job.plan());
    while let Some(step) = steps.pop_front() {
        match run.attempt(step, &mut single, &mut double)? {
            Attempt::Solved(rough) if !is_accurate(&rough, weights) => {
                run.guess = Some(rough.pairs.vectors);
                steps.retain(|step| step.precision == Precision::Double);
            }
            Attempt::Solved(mut solution) => {
                if let Some(matrix) = matrix {
                    solution.centring = matrix.centring(solution.centring, weights)?;
                }
                return Ok(solution);
            }
            Attempt::Declined => {}
            Attempt::Stopped(Stop::OutOfIterations) if !job.may_retreat() => break,
            Attempt::Stopped(_) => steps.retain(|step| step.route.is_direct()),
        }
    }
    let message =
        "the eigensolver did not converge; raise max_iter or tol, or use the dense solver";
    Err(Error::Computation(message.into()))
}

/// Whether the arithmetic was fine enough.
fn is_accurate(Solution { pairs, centring, .. }: &Solution, weights: &Weights) -> bool {
    let has_sign = |j| {
        let mut entries = pairs.vectors.subcols(j, 1).to_owned();
        weights.scale_rows(entries.as_mut(), -0.5);
        has_clear_sign(&pairs.values, j, entries.col_as_slice(0))
    };
    !centring.scale.is_single()
        || centring.scale.resolves(&pairs.values, pairs.radius)
            && (0..pairs.values.len()).all(has_sign)
}

/// A job under way, with the work that one route leaves for the next.
struct Run<'a> {
    context: &'a Context,
    method: &'a Exact,
    job: Job,
    seed: u64,
    source: &'a Source<'a>,
    weights: &'a Weights,
    factor: Option<Factor>,
    /// The best vectors so far.
    guess: Option<Mat<f64>>,
    passes: usize,
}

impl<'a> Run<'a> {
    fn attempt(
        &mut self,
        step: Step,
        single: &mut Store<'a, f32>,
        double: &mut Store<'a, f64>,
    ) -> Result<Attempt> {
        if step.precision != Precision::Single {
            single.clear();
        }
        if step.route != Route::Davidson {
            self.factor = None;
        }
        match step.route {
            // It fits itself to the memory that is left.
            Route::Factor => return self.factorise(step, double),
            Route::Davidson => return self.refine(step, single, double),
            _ => memory::require(self.job.bytes(step), FEWER_COMPONENTS)?,
        }
        match (step.route, step.precision) {
            (Route::Covariance, _) => {
                let (kernel, rows) = self.source.rows("a covariance needs rows")?;
                Ok(self.solved(
                    step,
                    Explicit::solve_rows(
                        self.context,
                        kernel,
                        rows,
                        self.weights,
                        self.job.wanted,
                    )?,
                ))
            }
            (Route::Dense, _) => self.decompose(step, double),
            (_, Precision::Single) => {
                double.clear();
                self.iterate(step, single)
            }
            _ => self.iterate(step, double),
        }
    }

    fn solved(&self, step: Step, (pairs, centring): (Eigenpairs, Centring)) -> Attempt {
        Attempt::Solved(Solution { pairs, centring, step, passes: self.passes })
    }

    fn conclude(&mut self, step: Step, outcome: Outcome, operator: Centred<'_>) -> Attempt {
        self.passes += operator.passes;
        match outcome {
            Outcome::Converged(pairs) => self.solved(step, (pairs, operator.centring)),
            Outcome::Stopped(reason, guess) => {
                self.guess = guess;
                // Lanczos can go on where Davidson stalls.
                if step.route == Route::Davidson {
                    Attempt::Declined
                } else {
                    Attempt::Stopped(reason)
                }
            }
        }
    }

    /// The product over tiles, keeping up to `wanted` bytes of them beside `working` bytes.
    fn product<T: Real>(
        &self,
        store: &mut Store<'a, T>,
        wanted: f64,
        working: f64,
    ) -> Result<Option<Arc<dyn KernelProduct + 'a>>> {
        let cluster: Option<&dyn Cluster> = self.job.workers.and(self.method.cluster.as_deref());
        store.product(cluster, wanted, |wanted| self.method.room(working, wanted))
    }

    fn request(&self, max_pairs: usize) -> Request {
        let max_iterations = self.job.max_iterations.filter(|_| !self.job.may_retreat());
        Request {
            wanted: self.job.wanted,
            max_pairs,
            tolerance: self.method.tolerance,
            max_iterations,
            seed: self.seed,
        }
    }

    fn decompose(&mut self, step: Step, store: &mut Store<'a, f64>) -> Result<Attempt> {
        let (context, n) = (self.context, self.job.n);
        context.foresee(DENSE_STAGES);
        let tiles = store.tiled(|| 0.0)?.expect("float64 suits any rows");
        let mut matrix = gram::lower_triangle(context, &*tiles)?;
        drop(tiles);
        store.clear();
        self.passes += 1;
        let centring = Centring::apply(context, &mut matrix, n, self.weights)?;
        context.foresee(1.3);
        context.begin("dense eigensolver", n);
        let pairs = dense::solve(context, matrix.first_mut(n), self.job.wanted, centring.scale)?;
        Ok(self.solved(step, (pairs, centring)))
    }

    fn iterate<T: Real>(&mut self, step: Step, store: &mut Store<'a, T>) -> Result<Attempt> {
        let (context, job) = (self.context, self.job);
        let product = if step.route.is_on_rows() {
            store.packed()?.map(|rows| rows as Arc<dyn KernelProduct>)
        } else {
            self.product(
                store,
                job.cache_bytes.min(tile_bytes(job.n, step.precision)),
                job.bytes(step),
            )?
        };
        let Some(product) = product else {
            return Ok(Attempt::Declined);
        };
        let mut operator = Centred::new(&*product, job.n, self.weights);
        let request = self.request(job.max_pairs(step));
        context.foresee(TYPICAL_PASSES);
        let outcome = if matches!(step.route, Route::Power | Route::PowerOnRows) {
            power::solve(context, &mut operator, &request)?
        } else {
            lanczos::solve(
                context,
                &mut operator,
                &request,
                &mut job.pace(step),
                self.guess.take(),
            )?
        };
        Ok(self.conclude(step, outcome, operator))
    }

    fn factorise(&mut self, step: Step, store: &mut Store<'a, f64>) -> Result<Attempt> {
        let (job, column) = (&self.job, 8.0 * self.job.n as f64);
        let wanted = self
            .method
            .cache_bytes(job.total_bytes)
            .min(column * job.factor_rank(f64::DIGITS.into()) as f64);
        let capacity = (self.method.room(job.bytes(step), wanted) / column) as usize;
        if capacity < job.least_rank() {
            return Ok(Attempt::Declined);
        }
        let (_, rows) = self.source.rows("a factor needs rows")?;
        let packed = store.packed()?.expect("float64 suits any rows");
        self.context.foresee(TYPICAL_PASSES);
        self.factor =
            Factor::grow(self.context, job, &packed, rows, self.weights, capacity, self.seed)?;
        let Some(factor) = &self.factor else {
            return Ok(Attempt::Declined);
        };
        // One pass costs little beside the dense route, but as much as a step of an iteration.
        let may_measure = !job.starts_from_factor() && self.weights.each.is_none();
        let product = if may_measure { self.product(store, 0.0, 0.0)? } else { None };
        let mut operator =
            product.as_deref().map(|product| Centred::new(product, job.n, self.weights));
        let exact = factor.solve(self.context, job.wanted, operator.as_mut())?;
        self.passes += operator.map_or(0, |operator| operator.passes);
        Ok(exact.map_or(Attempt::Declined, |found| self.solved(step, found)))
    }

    fn refine(
        &mut self,
        step: Step,
        single: &mut Store<'a, f32>,
        double: &mut Store<'a, f64>,
    ) -> Result<Attempt> {
        let (context, job) = (self.context, self.job);
        self.factor.iter_mut().try_for_each(|factor| factor.find_all_axes(context))?;
        let Some((factor, count, start)) = self.factor.as_ref().and_then(|factor| {
            let count = factor.count(job.wanted)?;
            let start = job.warm_start(
                step.precision,
                factor.values(),
                factor.shortfall(),
                count,
                factor.trace,
            )?;
            Some((factor, count, start))
        }) else {
            return Ok(Attempt::Declined);
        };
        let working = davidson::bytes(job.n, start.block);
        let wanted = |precision| start.cache_bytes.min(tile_bytes(job.n, precision));
        let rough = if start.precision == Precision::Double {
            None
        } else {
            self.product(single, wanted(Precision::Single), working)?
        };
        let fine = match (&rough, step.precision) {
            (None, Precision::Single) => return Ok(Attempt::Declined),
            (Some(_), Precision::Single) => None,
            (Some(_), _) => self.product(double, 0.0, working)?,
            (None, _) => self.product(double, wanted(Precision::Double), working)?,
        };
        let [mut rough, fine] = [&rough, &fine].map(|product| {
            product.as_deref().map(|product| Centred::new(product, job.n, self.weights))
        });
        context.foresee(start.passes + 1.0);
        let mut operator = fine.or_else(|| rough.take()).expect("one precision suits the rows");
        let (request, guess) = (self.request(count), factor.approximation(count, start.block));
        let outcome = davidson::solve(
            context,
            &mut operator,
            rough.as_mut().map(|rough| rough as _),
            &request,
            &guess,
        )?;
        self.passes += rough.as_ref().map_or(0, |rough| rough.passes);
        let precision = if rough.is_some() { Precision::Mixed } else { step.precision };
        Ok(self.conclude(Step { precision, ..step }, outcome, operator))
    }
}
