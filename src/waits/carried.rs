//! The goroutines between one replay and the next. Slots mean nothing there, so they go by ID.

use super::life::Life;
use crate::id_map::IdMap;

#[derive(Default)]
pub struct Carried {
    places: IdMap<u32>,
    /// One that is lent to a replay is not `alive` here. It stays as it stood, in case that
    /// replay proves flawed.
    lives: Vec<Life>,
    lent: Vec<u64>,
}

impl Carried {
    pub fn lend(&mut self, id: u64) -> Option<Life> {
        let life =
            Some(&mut self.lives[*self.places.get(id)? as usize]).filter(|life| life.alive)?;
        self.lent.push(id);
        Some(std::mem::replace(life, Life { alive: false, ..life.snapshot() }))
    }

    /// Takes the goroutines that a replay ends with, and forgets the others that it was lent.
    pub fn take_back(&mut self, alive: impl Iterator<Item = Life>) {
        for life in alive {
            match self.places.get(life.id) {
                Some(&place) => self.lives[place as usize] = life,
                None => {
                    self.places.insert(life.id, self.lives.len() as u32);
                    self.lives.push(life);
                }
            }
        }
        for id in self.lent.drain(..) {
            let ended =
                self.places.get(id).copied().filter(|&place| !self.lives[place as usize].alive);
            let Some(place) = ended else { continue };
            self.places.remove(self.lives.swap_remove(place as usize).id);
            if let Some(moved) = self.lives.get(place as usize) {
                self.places.insert(moved.id, place);
            }
        }
    }

    pub fn lives(&mut self) -> &mut [Life] {
        &mut self.lives
    }

    /// All as of the last whole replay, by ID.
    pub fn into_lives(mut self) -> Vec<Life> {
        self.lives.sort_unstable_by_key(|life| life.id);
        self.lives
    }
}
