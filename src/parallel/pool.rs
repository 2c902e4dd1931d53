//! The helper threads that all calls share.
//!
//! A call offers seats at its work, does the work itself, and then withdraws the seats that nobody
//! took. So it waits only for helpers that are doing its own work. A rayon scope would wait for
//! every job that it spawned, even one that is queued behind another call's.

use std::any::Any;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::affinity;

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
use crate::memory;

/// How long an idle helper stays awake. Waking one takes about as long, and the dense solver's
/// regions follow each other faster.
const STAY_AWAKE: Duration = Duration::from_micros(100);
/// How long a caller yields to its helpers before it naps: far longer than a small region.
const YIELD_FOR: Duration = Duration::from_millis(2);
/// A tenth of that, so that a nap adds little to the wait.
const NAP: Duration = Duration::from_micros(200);

struct Job {
    work: &'static (dyn Fn() + Sync),
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Job {
    fn run(&self) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(self.work)) {
            lock(&self.panic).get_or_insert(panic);
        }
    }
}

#[derive(Default)]
pub struct Pool {
    process: u32,
    seats: Mutex<VecDeque<Arc<Job>>>,
    /// The length of `seats`, to be watched without the lock.
    free_seats: AtomicUsize,
    offered: Condvar,
    /// Idle helpers that will look at `seats` before they sleep.
    awake: AtomicUsize,
    helpers: AtomicUsize,
    /// The helpers that the running calls have asked for, together.
    demand: AtomicUsize,
}

impl Pool {
    /// A forked child has none of its parent's threads, so it makes its own pool.
    pub fn current() -> &'static Self {
        // Not a mutex, which a fork could copy in its locked state.
        static CURRENT: AtomicPtr<Pool> = AtomicPtr::new(std::ptr::null_mut());
        let process = std::process::id();
        loop {
            let known = CURRENT.load(Ordering::Acquire);
            // SAFETY: the pointer is null or comes from `Box::into_raw` below, and is never freed.
            if let Some(pool) = unsafe { known.as_ref() }.filter(|pool| pool.process == process) {
                return pool;
            }
            let fresh = Box::into_raw(Box::new(Self { process, ..Self::default() }));
            _ = CURRENT.compare_exchange(known, fresh, Ordering::Release, Relaxed);
        }
    }

    /// Starts helpers until there are `wanted`, or the system has room for no more.
    fn grow(&'static self, wanted: usize) {
        let one_more =
            |count| (count < wanted && memory::has_room_for_thread(count)).then_some(count + 1);
        while self.helpers.fetch_update(Relaxed, Relaxed, one_more).is_ok() {
            let (ready, wait) = mpsc::channel();
            let helper = move || {
                if memory::prepare_thread().is_ok() && ready.send(()).is_ok() {
                    self.help();
                }
            };
            let builder = thread::Builder::new().name("kpca".into()).stack_size(memory::STACK);
            // Waiting for it means that its memory is taken before anyone plans with the rest.
            if affinity::unpinned(|| builder.spawn(helper)).is_err() || wait.recv().is_err() {
                self.helpers.fetch_sub(1, Relaxed);
                return;
            }
        }
    }

    fn help(&self) {
        self.awake.fetch_add(1, Relaxed);
        loop {
            let job = self.take_seat();
            job.run();
            self.awake.fetch_add(1, Relaxed);
        }
    }

    fn take_seat(&self) -> Arc<Job> {
        let mut idle_since = Instant::now();
        loop {
            let is_tired = idle_since.elapsed() >= STAY_AWAKE;
            // An awake helper never queues for the lock, which would put it to sleep.
            let seats = match (is_tired, self.free_seats.load(Relaxed)) {
                (true, _) => Some(lock(&self.seats)),
                (false, 0) => None,
                (false, _) => self.seats.try_lock().ok(),
            };
            let Some(mut seats) = seats else {
                thread::yield_now();
                continue;
            };
            if let Some(job) = seats.pop_front() {
                self.free_seats.store(seats.len(), Relaxed);
                self.awake.fetch_sub(1, Relaxed);
                return job;
            }
            if is_tired {
                self.awake.fetch_sub(1, Relaxed);
                let _seats = self.offered.wait(seats).unwrap_or_else(PoisonError::into_inner);
                self.awake.fetch_add(1, Relaxed);
                idle_since = Instant::now();
            }
        }
    }

    /// Changes the seats on offer, and returns how many the awake helpers cannot fill.
    fn change_seats(&self, change: impl FnOnce(&mut VecDeque<Arc<Job>>)) -> usize {
        let mut seats = lock(&self.seats);
        change(&mut seats);
        self.free_seats.store(seats.len(), Relaxed);
        seats.len().saturating_sub(self.awake.load(Relaxed))
    }
}

/// One call's claim on the pool.
pub struct Team {
    pool: &'static Pool,
    cores: usize,
    asked: AtomicUsize,
}

impl Team {
    pub fn new(pool: &'static Pool, cores: usize) -> Self {
        Self { pool, cores, asked: AtomicUsize::new(0) }
    }

    /// Sees to it that the pool has enough helpers for a region of `threads`, beside other calls'.
    pub fn recruit(&self, threads: usize) {
        let more = (threads - 1).saturating_sub(self.asked.fetch_max(threads - 1, Relaxed));
        if more > 0 {
            let demand = self.pool.demand.fetch_add(more, Relaxed) + more;
            self.pool.grow(demand.min(self.cores - 1));
        }
    }

    /// Runs `work` on this thread, and on up to `threads − 1` helpers that are free meanwhile.
    /// Calls `poll` while it waits for them.
    pub fn share(&self, threads: usize, work: &(dyn Fn() + Sync), poll: &dyn Fn()) {
        self.recruit(threads);
        // SAFETY: only holders of the job call `work`. This function neither returns nor unwinds
        // until it is the last holder: `Job::run` and the wait below catch every panic.
        let work =
            unsafe { std::mem::transmute::<&(dyn Fn() + Sync), &'static (dyn Fn() + Sync)>(work) };
        let mut job = Arc::new(Job { work, panic: Mutex::new(None) });
        let offer = std::iter::repeat_n(&job, threads - 1).cloned();
        for _ in 0..self.pool.change_seats(|seats| seats.extend(offer)).min(threads - 1) {
            self.pool.offered.notify_one();
        }
        job.run();
        if self.pool.free_seats.load(Relaxed) > 0 {
            self.pool.change_seats(|seats| seats.retain(|seat| !Arc::ptr_eq(seat, &job)));
        }
        let idle_since = Instant::now();
        while Arc::get_mut(&mut job).is_none() {
            if idle_since.elapsed() < YIELD_FOR {
                thread::yield_now();
                continue;
            }
            if let Err(panic) = catch_unwind(AssertUnwindSafe(poll)) {
                lock(&job.panic).get_or_insert(panic);
            }
            thread::sleep(NAP);
        }
        if let Some(panic) = lock(&job.panic).take() {
            resume_unwind(panic);
        }
    }

    /// Runs a routine that shares itself out through rayon, with this team as rayon's threads.
    pub fn lend_to_rayon<R: Send>(&self, threads: usize, routine: impl FnOnce() -> R + Send) -> R {
        let mut workers = Vec::new();
        let rayon = rayon::ThreadPoolBuilder::new().num_threads(threads).spawn_handler(|worker| {
            workers.push(worker);
            Ok(())
        });
        let rayon = rayon.build().expect("no thread is started, so none is refused");
        let mut outcome = None;
        let task = Box::new(|| outcome = Some(catch_unwind(AssertUnwindSafe(routine))));
        // SAFETY: a worker runs until the task has finished, and `share` runs one on this thread.
        rayon.spawn(unsafe {
            std::mem::transmute::<Box<dyn FnOnce() + Send + '_>, Box<dyn FnOnce() + Send>>(task)
        });
        drop(rayon);
        let workers = Mutex::new(workers);
        let next_worker = || lock(&workers).pop().expect("there is a worker for each seat");
        self.share(threads, &|| next_worker().run(), &|| ());
        outcome.expect("the task has finished").unwrap_or_else(|panic| resume_unwind(panic))
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        self.pool.demand.fetch_sub(*self.asked.get_mut(), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use rayon::prelude::*;

    use super::*;

    fn fresh_pool() -> &'static Pool {
        Box::leak(Box::default())
    }

    /// Returns only if `threads` threads are in the region at once.
    fn meet(team: &Team, threads: usize) {
        let everyone = Barrier::new(threads);
        team.share(threads, &|| _ = everyone.wait(), &|| ());
    }

    #[test]
    fn a_large_machine_starts_only_the_threads_that_are_asked_for() {
        let pool = fresh_pool();
        for (threads, helpers) in [(2, 1), (2, 1), (5, 4), (3, 4)] {
            let team = Team::new(pool, 64);
            meet(&team, threads);
            assert_eq!(team.lend_to_rayon(threads, rayon::current_num_threads), threads);
            assert_eq!(pool.helpers.load(Relaxed), helpers);
        }
    }

    #[test]
    fn calls_at_the_same_time_get_helpers_of_their_own_up_to_the_cores() {
        let pool = fresh_pool();
        let teams = [(); 3].map(|()| Team::new(pool, 6));
        let counts = teams.each_ref().map(|team| {
            meet(team, 3);
            pool.helpers.load(Relaxed)
        });
        assert_eq!(counts, [2, 4, 5]);
    }

    #[test]
    fn a_call_finishes_while_another_holds_every_helper() {
        let (pool, gate) = (fresh_pool(), Barrier::new(4));
        let hold = || (0..2).for_each(|_| _ = gate.wait());
        thread::scope(|scope| {
            scope.spawn(|| Team::new(pool, 3).share(3, &hold, &|| ()));
            gate.wait();
            let (team, runs) = (Team::new(pool, 3), AtomicUsize::new(0));
            team.share(3, &|| _ = runs.fetch_add(1, Relaxed), &|| ());
            let sum = team.lend_to_rayon(3, || (0..1000).into_par_iter().sum::<i32>());
            let (ones, mut square) = (faer::Mat::<f64>::ones(300, 300), faer::Mat::zeros(300, 300));
            team.lend_to_rayon(3, || {
                let (mode, par) = (faer::Accum::Replace, faer::Par::rayon(3));
                faer::linalg::matmul::matmul(&mut square, mode, &ones, &ones, 1.0, par);
            });
            gate.wait();
            assert_eq!((runs.into_inner(), sum, square[(7, 299)]), (1, 499_500, 300.0));
        });
    }

    #[test]
    fn a_helpers_panic_reaches_the_caller_and_the_helper_lives_on() {
        let (team, both) = (Team::new(fresh_pool(), 2), Barrier::new(2));
        let caller = thread::current().id();
        let work = || {
            both.wait();
            assert_eq!(thread::current().id(), caller);
        };
        assert!(catch_unwind(AssertUnwindSafe(|| team.share(2, &work, &|| ()))).is_err());
        meet(&team, 2);
    }
}
