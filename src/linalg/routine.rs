//! Giving faer's own routines their threads and scratch memory.

use faer::Par;
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};

use crate::error::Result;
use crate::memory;
use crate::parallel::Context;
use crate::tuning::PARALLEL_ORDER;

/// Runs one of faer's own routines on a matrix of order `n`, with scratch memory.
pub fn run<R: Send>(
    context: &Context,
    n: usize,
    scratch: impl Fn(Par) -> StackReq + Sync,
    routine: impl FnOnce(Par, &mut MemStack) -> R + Send,
) -> Result<R> {
    context.check()?;
    let run = |threads| {
        let bytes = |par| scratch(par).size_bytes() as f64;
        let is_shared = threads > 1
            && memory::has_room_for_nested_products(threads, bytes(Par::rayon(threads)));
        let par = if is_shared { Par::rayon(threads) } else { Par::Seq };
        let mut buffer = memory::attempt(bytes(par), || MemBuffer::try_new(scratch(par)).ok())?;
        Ok(routine(par, MemStack::new(&mut buffer)))
    };
    if n < PARALLEL_ORDER { run(1) } else { context.delegate(run) }
}
