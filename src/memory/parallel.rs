//! Passes over lists that are mostly short, and now and then have very many items.

use rayon::prelude::*;

/// Up to about so many items, waking the pool would take longer than the pass.
pub const FEW_ITEMS: usize = 1 << 12;

/// The items of a list: on this thread if they are few, and otherwise on the pool.
pub fn each<L>(list: L) -> impl IndexedParallelIterator<Item = L::Item>
where
    L: IntoParallelIterator<Iter: IndexedParallelIterator>,
{
    list.into_par_iter().with_min_len(FEW_ITEMS / 2)
}
