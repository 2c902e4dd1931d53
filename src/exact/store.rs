//! The packed rows and the tiles of one precision, made at their first use and kept for later routes.

use std::sync::Arc;

use super::cluster::{Cluster, Remote};
use crate::error::Result;
use crate::gram::{KernelProduct, Precomputed, TileSource, Tiled, Wide};
use crate::kernel::PackedRows;
use crate::parallel::Context;
use crate::real::Real;
use crate::source::Source;

pub struct Store<'a, T> {
    context: &'a Context,
    source: &'a Source<'a>,
    matrix: Option<Arc<Precomputed<'a>>>,
    packed: Option<Arc<PackedRows<T>>>,
    tiled: Option<Arc<Tiled<'a, T>>>,
    /// The rows need more precision than T has.
    is_refused: bool,
}

impl<'a, T: Real> Store<'a, T> {
    pub fn new(
        context: &'a Context,
        source: &'a Source<'a>,
        matrix: Option<Arc<Precomputed<'a>>>,
    ) -> Self {
        Self { context, source, matrix, packed: None, tiled: None, is_refused: false }
    }

    pub fn clear(&mut self) {
        (self.packed, self.tiled) = (None, None);
    }

    /// `None` if there are no rows, or if T is too rough for them.
    pub fn packed(&mut self) -> Result<Option<Arc<PackedRows<T>>>> {
        if let (Source::Rows(kernel, rows), None, false) =
            (self.source, &self.packed, self.is_refused)
        {
            self.packed = PackedRows::if_accurate(self.context, kernel, rows)?.map(Arc::new);
            self.is_refused = self.packed.is_none();
        }
        Ok(self.packed.clone())
    }

    /// V ↦ K·V over tiles, here or on a cluster. `room` turns the bytes wanted into those granted.
    pub fn product(
        &mut self,
        cluster: Option<&'a dyn Cluster>,
        wanted: f64,
        room: impl FnOnce(f64) -> f64,
    ) -> Result<Option<Arc<dyn KernelProduct + 'a>>> {
        let Some(cluster) = cluster else {
            return Ok(self.tiled(|| room(wanted))?.map(|tiled| tiled as _));
        };
        let diagonal = self
            .packed()?
            .map(|packed| TileSource::diagonal(&*packed, self.context))
            .transpose()?;
        let remote = Remote {
            cluster,
            source: self.source,
            epsilon: T::EPSILON,
            keeps_tiles: wanted > 0.0,
            diagonal,
        };
        Ok((!self.is_refused).then(|| Arc::new(remote) as _))
    }

    /// An operator with the tiles that are kept already, or else with up to `room` bytes of them.
    pub fn tiled(&mut self, room: impl FnOnce() -> f64) -> Result<Option<Arc<Tiled<'a, T>>>> {
        if self.tiled.is_none() {
            let Some(source) = self.tile_source()? else {
                return Ok(None);
            };
            let room = room();
            let tiled = Arc::new(Tiled::new(self.context, source, room, (0, 1))?);
            // One that keeps nothing must not stand in for a later one that would.
            if room == 0.0 {
                return Ok(Some(tiled));
            }
            self.tiled = Some(tiled);
        }
        Ok(self.tiled.clone())
    }

    /// `None` if T is too rough for the rows.
    fn tile_source(&mut self) -> Result<Option<Arc<dyn TileSource<T> + 'a>>> {
        Ok(match (self.source, &self.matrix) {
            (_, Some(matrix)) => Some(Arc::<Precomputed<'a>>::clone(matrix)),
            (Source::Rows(kernel, rows), _) if Wide::suits(kernel, rows) => {
                Wide::new::<T>(self.context, kernel, rows)?.map(|wide| Arc::new(wide) as _)
            }
            _ => self.packed()?.map(|packed| packed as _),
        })
    }
}
