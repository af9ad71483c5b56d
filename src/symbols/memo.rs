//! A cache by dense ID.

/// Something worked out once for each of a set of dense IDs.
#[derive(Clone)]
pub struct Memo<T>(Vec<Option<T>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Clone> Memo<T> {
    #[inline(always)]
    pub fn get(&mut self, id: u32, compute: impl FnOnce() -> T) -> T {
        match self.0.get(id as usize) {
            Some(Some(value)) => value.clone(),
            _ => self.fill(id as usize, compute),
        }
    }

    #[cold]
    fn fill(&mut self, index: usize, compute: impl FnOnce() -> T) -> T {
        if self.0.len() <= index {
            self.0.resize(index + 1, None);
        }
        self.0[index].insert(compute()).clone()
    }
}
