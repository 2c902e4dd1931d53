//! Threads, progress and cancellation, handed to the mathematics as one [`Context`].

pub mod affinity;
pub mod cores;
mod pool;

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use crate::data::Rows;
use crate::error::{Error, Result};
use crate::memory::Watch;
use crate::tuning::{PARALLEL_FLOPS, TASK_FLOPS};
use pool::{Pool, Team, lock};

/// Work of a microsecond or two, beside which a look at the clock would show.
const BRIEF_FLOPS: f64 = 2e5;
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The time that this process has spent in parallel regions, for finding what is left serial.
pub static SHARED_NANOSECONDS: AtomicU64 = AtomicU64::new(0);

/// How far a long job has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done, such as `"kernel pass"`.
    pub stage: &'static str,
    /// Rises whenever a stage begins: an iterative fit makes several passes of the same name.
    pub step: usize,
    /// Units of this stage that are finished.
    pub done: usize,
    /// Units in this stage.
    pub total: usize,
    /// An estimate of the share of the whole call that is done. It never falls.
    pub share: f64,
    /// The share that this stage will add, and the stages like it that are still expected.
    slice: f64,
    ahead: f64,
}

pub type Monitor = Arc<dyn Fn(Progress) -> ControlFlow<()> + Send + Sync>;

/// A Python function's values between two sets of rows, column by column; or, given one set, those
/// of each row with itself.
pub type Callback = Box<dyn Fn(&Rows<'_>, Option<&Rows<'_>>) -> Result<Vec<f64>> + Send + Sync>;

/// The threads of one call, and its line to whoever watches it.
pub struct Context {
    /// Work is cut up for so many, however many helpers are free, so that its sums are repeatable.
    threads: usize,
    team: Team,
    /// Only under an address-space limit.
    watch: Option<Watch>,
    /// Less work than this stays on the calling thread.
    pub parallel_flops: f64,
    /// It comes with each call, so that a model holds no code.
    pub callback: Option<Callback>,
    monitor: Option<Monitor>,
    caller: ThreadId,
    cancelled: AtomicBool,
    /// Set while the threads are shared out, so that nested loops run serially.
    busy: AtomicBool,
    progress: Mutex<Progress>,
    last_poll: Mutex<Instant>,
}

impl Context {
    pub fn new(threads: Option<usize>, monitor: Option<Monitor>) -> Self {
        Self::granted(threads.unwrap_or(usize::MAX).clamp(1, cores::allowed_threads()), monitor)
    }

    /// With threads that a scheduler has set aside, whatever the environment says.
    pub fn granted(threads: usize, monitor: Option<Monitor>) -> Self {
        let watch = Watch::start();
        let team = Team::new(Pool::current(), cores::cores());
        // A helper that started later would take address space that the job had counted on.
        if watch.is_some() {
            team.recruit(threads);
        }
        Self {
            threads,
            team,
            watch,
            parallel_flops: *PARALLEL_FLOPS,
            callback: None,
            monitor,
            caller: thread::current().id(),
            cancelled: AtomicBool::new(false),
            busy: AtomicBool::new(false),
            progress: Mutex::new(Progress {
                stage: "preparing",
                step: 0,
                done: 0,
                total: 0,
                share: 0.0,
                slice: 0.0,
                ahead: 1.0,
            }),
            last_poll: Mutex::new(Instant::now()),
        }
    }

    /// The threads that `flops` of work can keep busy.
    pub fn threads_for(&self, flops: f64) -> usize {
        if self.busy.load(Ordering::Relaxed) {
            return 1;
        }
        ((2.0 * flops / self.parallel_flops) as usize).clamp(1, self.threads)
    }

    pub fn call_back(&self, rows: &Rows<'_>, columns: Option<&Rows<'_>>) -> Result<Vec<f64>> {
        let missing = || Error::InvalidInput("this model's kernel is a Python function".into());
        self.callback.as_ref().ok_or_else(missing)?(rows, columns)
    }

    pub fn begin(&self, stage: &'static str, total: usize) {
        let mut progress = lock(&self.progress);
        let Progress { step, ahead, .. } = *progress;
        let share = progress.share + progress.slice;
        // An iteration that outlasts its forecast slows down before the end.
        let later = if ahead > 2.0 { (ahead - 1.0).max(ahead.min(4.0)) } else { 1.0 };
        *progress = Progress {
            stage,
            step: step + 1,
            done: 0,
            total,
            share,
            slice: (1.0 - share) / ahead,
            ahead: later,
        };
    }

    /// Expects so many more stages, each as long as the next.
    pub fn foresee(&self, stages: f64) {
        lock(&self.progress).ahead = stages.max(1.0);
    }

    /// Advances, if this is the stage. A step that many stages use counts for only one.
    pub fn advance_within(&self, stage: &'static str, units: usize) {
        let mut progress = lock(&self.progress);
        progress.done += units * usize::from(progress.stage == stage);
    }

    pub fn advance(&self, units: usize) {
        lock(&self.progress).done += units;
    }

    /// Fails once the job is cancelled, or out of address space. Only the calling thread asks
    /// the monitor, because Python delivers signals to no other.
    pub fn check(&self) -> Result<()> {
        self.watch.as_ref().map_or(Ok(()), Watch::check)?;
        if let Some(monitor) = &self.monitor
            && thread::current().id() == self.caller
            && !self.cancelled.load(Ordering::Relaxed)
            && lock(&self.last_poll).elapsed() >= POLL_INTERVAL
        {
            let mut progress = *lock(&self.progress);
            progress.share +=
                progress.slice * (progress.done as f64 / progress.total.max(1) as f64).min(1.0);
            self.cancelled.store(monitor(progress).is_break(), Ordering::Relaxed);
            *lock(&self.last_poll) = Instant::now();
        }
        if self.cancelled.load(Ordering::Relaxed) {
            return Err(Error::Cancelled);
        }
        Ok(())
    }

    /// Runs `body` on every item, on as many threads as `flops` of work deserve.
    pub fn for_each<I>(
        &self,
        flops: f64,
        mut items: I,
        body: impl Fn(I::Item) -> Result<()> + Sync,
    ) -> Result<()>
    where
        I: ExactSizeIterator + Send,
    {
        let threads = self.threads_for(flops).min(items.len());
        if threads <= 1 && flops < BRIEF_FLOPS {
            return items.try_for_each(body);
        }
        let queue = Mutex::new(items);
        let failure = Mutex::new(None);
        self.share(threads, &|| {
            while lock(&failure).is_none() {
                let Some(item) = lock(&queue).next() else {
                    break;
                };
                if let Err(error) = self.check().and_then(|()| body(item)) {
                    lock(&failure).get_or_insert(error);
                }
            }
        });
        lock(&failure).take().map_or_else(|| self.check(), Err)
    }

    /// [`Self::for_each`], keeping the results in the order of the items.
    pub fn map<I, R: Send>(
        &self,
        flops: f64,
        items: I,
        body: impl Fn(I::Item) -> Result<R> + Sync,
    ) -> Result<Vec<R>>
    where
        I: ExactSizeIterator + Send,
    {
        let mut results: Vec<Option<R>> = (0..items.len()).map(|_| None).collect();
        self.for_each(flops, items.zip(&mut results), |(item, slot)| {
            body(item).map(|result| *slot = Some(result))
        })?;
        Ok(results.into_iter().flatten().collect())
    }

    /// The number of partial sums to split `flops` of work into. Long jobs get several for each
    /// thread, so that a slow core does not hold up the rest.
    pub fn partial_sums(&self, flops: f64, bytes_per_sum: f64) -> usize {
        const SPARE_BYTES: f64 = 64e6;
        let threads = self.threads_for(flops);
        let affordable = SPARE_BYTES / (bytes_per_sum * threads as f64);
        let worthwhile = flops / (TASK_FLOPS * threads as f64);
        let rounds = if threads > 1 { affordable.min(worthwhile) as usize } else { 1 };
        threads * rounds.clamp(1, 4)
    }

    /// Folds the items `0..count` into a few partial sums. Each item has its fixed place, so the
    /// result does not depend on which thread is faster.
    pub fn fold<S: Send>(
        &self,
        flops: f64,
        count: usize,
        start: impl Fn() -> Result<S> + Sync,
        add: impl Fn(&mut S, usize) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        let sums = self.threads_for(flops).min(count).max(1);
        self.map(flops, 0..sums, |first| {
            let mut sum = start()?;
            for item in (first..count).step_by(sums) {
                self.check()?;
                add(&mut sum, item)?;
            }
            Ok(sum)
        })
    }

    /// Runs a library routine that shares itself out over the given number of threads.
    pub fn delegate<R: Send>(&self, routine: impl FnOnce(usize) -> R + Send) -> R {
        let threads = self.threads_for(f64::INFINITY);
        // A thread of the caller's own rayon pool cannot join a second one.
        if threads == 1 || rayon::current_thread_index().is_some() {
            return routine(1);
        }
        self.team.lend_to_rayon(threads, || routine(threads))
    }

    /// Runs `work` on this thread and on up to `threads − 1` others.
    fn share(&self, threads: usize, work: &(dyn Fn() + Sync)) {
        if threads <= 1 {
            return work();
        }
        self.busy.store(true, Ordering::Relaxed);
        let start = Instant::now();
        self.team.share(threads, work, &|| _ = self.check());
        SHARED_NANOSECONDS.fetch_add(start.elapsed().as_nanos() as u64, Ordering::Relaxed);
        self.busy.store(false, Ordering::Relaxed);
    }
}

#[cfg(test)]
impl Context {
    /// A context that goes parallel on any work, so that small tests reach the threaded code.
    pub fn eager() -> Self {
        let mut context = Self::new(None, None);
        context.parallel_flops = 1.0;
        context
    }
}
