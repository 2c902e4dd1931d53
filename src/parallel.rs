//! Threads, progress and cancellation, handed to the mathematics as one [`Context`].

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, Result};
use crate::tuning::{PARALLEL_FLOPS, TASK_FLOPS};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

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
}

pub type Monitor = Arc<dyn Fn(Progress) -> ControlFlow<()> + Send + Sync>;

/// A limit set from outside, by threadpoolctl; 0 while there is none.
pub static THREAD_LIMIT: AtomicUsize = AtomicUsize::new(0);

/// The most threads that a job may use.
pub fn allowed_threads() -> usize {
    // joblib and job schedulers share out the cores through this variable.
    let from_environment = || {
        let text = std::env::var("OMP_NUM_THREADS").ok()?;
        text.split(',').next()?.trim().parse().ok()
    };
    let limit = match THREAD_LIMIT.load(Ordering::Relaxed) {
        0 => from_environment().filter(|&limit: &usize| limit > 0),
        limit => Some(limit),
    };
    limit.unwrap_or(usize::MAX).min(Process::current().cores)
}

/// The pool of one process. A forked child has none of its parent's threads, so it makes its own.
struct Process {
    id: u32,
    cores: usize,
    pool: std::sync::OnceLock<Option<ThreadPool>>,
}

impl Process {
    fn current() -> &'static Self {
        // Not a mutex, which a fork could copy in its locked state.
        static CURRENT: AtomicPtr<Process> = AtomicPtr::new(std::ptr::null_mut());
        let id = std::process::id();
        // SAFETY: the pointer is null or comes from `Box::leak` below, and is never freed.
        let known = unsafe { CURRENT.load(Ordering::Acquire).as_ref() };
        known.filter(|process| process.id == id).unwrap_or_else(|| {
            let cores = thread::available_parallelism().map_or(1, usize::from);
            let pool = std::sync::OnceLock::new();
            let fresh: &Self = Box::leak(Box::new(Self { id, cores, pool }));
            CURRENT.store(std::ptr::from_ref(fresh).cast_mut(), Ordering::Release);
            fresh
        })
    }

    /// `None` where the system refuses new threads; the caller then does all the work.
    fn pool(&self) -> Option<&ThreadPool> {
        let build = || ThreadPoolBuilder::new().num_threads(self.cores).build().ok();
        self.pool.get_or_init(build).as_ref()
    }
}

/// The threads of one call, and its line to whoever watches it.
pub struct Context {
    threads: usize,
    /// Less work than this stays on the calling thread.
    pub parallel_flops: f64,
    monitor: Option<Monitor>,
    caller: ThreadId,
    cancelled: AtomicBool,
    /// Set while the threads are shared out, so that nested loops run serially.
    busy: AtomicBool,
    progress: Mutex<Progress>,
    last_poll: Mutex<Instant>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Context {
    pub fn new(threads: Option<usize>, monitor: Option<Monitor>) -> Self {
        Self {
            threads: threads.unwrap_or(usize::MAX).clamp(1, allowed_threads()),
            parallel_flops: *PARALLEL_FLOPS,
            monitor,
            caller: thread::current().id(),
            cancelled: AtomicBool::new(false),
            busy: AtomicBool::new(false),
            progress: Mutex::new(Progress { stage: "preparing", step: 0, done: 0, total: 0 }),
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

    pub fn begin(&self, stage: &'static str, total: usize) {
        let mut progress = lock(&self.progress);
        (progress.stage, progress.done, progress.total) = (stage, 0, total);
        progress.step += 1;
    }

    pub fn advance(&self, units: usize) {
        lock(&self.progress).done += units;
    }

    /// Fails once the job is cancelled. Only the calling thread asks the monitor, because Python
    /// delivers signals to no other.
    pub fn check(&self) -> Result<()> {
        if let Some(monitor) = &self.monitor
            && thread::current().id() == self.caller
            && !self.cancelled.load(Ordering::Relaxed)
            && lock(&self.last_poll).elapsed() >= POLL_INTERVAL
        {
            let progress = *lock(&self.progress);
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
        items: I,
        body: impl Fn(I::Item) -> Result<()> + Sync,
    ) -> Result<()>
    where
        I: ExactSizeIterator + Send,
    {
        let threads = self.threads_for(flops).min(items.len());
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
    pub fn lanes(&self, flops: f64, bytes_per_lane: f64) -> usize {
        const SPARE_BYTES: f64 = 64e6;
        let threads = self.threads_for(flops);
        let affordable = SPARE_BYTES / (bytes_per_lane * threads as f64);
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
        let lanes = self.threads_for(flops).min(count).max(1);
        self.map(flops, 0..lanes, |lane| {
            let mut sum = start()?;
            for item in (lane..count).step_by(lanes) {
                self.check()?;
                add(&mut sum, item)?;
            }
            Ok(sum)
        })
    }

    /// Runs a library routine that shares itself out over the given number of threads.
    pub fn delegate<R: Send>(&self, routine: impl FnOnce(usize) -> R + Send) -> R {
        let threads = self.threads_for(f64::INFINITY);
        match (threads > 1).then(|| Process::current().pool()).flatten() {
            Some(pool) => pool.install(|| routine(threads)),
            None => routine(1),
        }
    }

    /// Runs `work` on this thread and on `threads − 1` others.
    fn share(&self, threads: usize, work: &(dyn Fn() + Sync)) {
        let Some(pool) = (threads > 1).then(|| Process::current().pool()).flatten() else {
            return work();
        };
        self.busy.store(true, Ordering::Relaxed);
        // Counts the helpers at work, and stays right if one of them panics.
        let working = Arc::new(());
        pool.in_place_scope(|scope| {
            for _ in 1..threads {
                scope.spawn(|_| {
                    let _token = Arc::clone(&working);
                    work();
                });
            }
            work();
            // The scope would wait too, but deaf to cancellation and slow to wake.
            let idle_since = Instant::now();
            while Arc::strong_count(&working) > 1 && self.check().is_ok() {
                match idle_since.elapsed().as_millis() {
                    0..2 => thread::yield_now(),
                    _ => thread::sleep(Duration::from_micros(200)),
                }
            }
        });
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
