//! The requests that have begun and not ended, and where each goroutine stands towards them.

use std::sync::Arc;

use foldhash::HashMap;

use super::found::{Request, RequestId};
use crate::symbols::NameId;

/// An open request's index, and its ID, which tells whether that index is still its own.
pub type Handle = (u32, RequestId);

#[derive(Clone)]
pub struct Open {
    pub request: Request,
    /// How deep its handler lay.
    pub depth: usize,
    /// A server's goroutine began it, and no task.
    pub is_served: bool,
    pub has_flushed: bool,
    /// The name that its task gave it, if there was no room for that.
    pub folded: Option<Arc<str>>,
}

#[derive(Clone, Default)]
pub struct OpenRequests {
    list: Vec<Option<Open>>,
    free: Vec<u32>,
    pub last_id: RequestId,
    /// By task, the request that it is.
    pub tasks: HashMap<u64, Handle>,
}

/// Where one goroutine stands.
#[derive(Clone, Copy, Default)]
pub struct Member {
    pub request: Handle,
    /// It is a server's goroutine, and the request is the one that it serves.
    pub serves: bool,
    pub is_finishing: bool,
    /// Its last request has ended, though the server is still busy with that.
    pub has_answered: bool,
    /// It runs the handler for the goroutine that started it.
    pub is_bridged: bool,
    /// The name that its creator's request had, if it is new.
    pub born_in: NameId,
    /// When its next request will be taken to have begun, if the trace shows that.
    pub ready_at: Option<u64>,
    /// What only an earlier timeline can tell of it.
    pub unknown: Unknown,
    pub is_born_in_unknown: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Unknown {
    #[default]
    Nothing,
    /// It serves no request, and may be in one.
    Request,
    All,
}

impl OpenRequests {
    #[inline(always)]
    pub fn get(&mut self, (index, id): Handle) -> Option<&mut Open> {
        self.list.get_mut(index as usize)?.as_mut().filter(|open| open.request.id == id)
    }

    #[inline(always)]
    pub fn add(&mut self, open: Open) -> Handle {
        let index = self.free.pop().unwrap_or_else(|| {
            self.list.push(None);
            self.list.len() as u32 - 1
        });
        let handle = (index, open.request.id);
        self.list[index as usize] = Some(open);
        handle
    }

    #[inline(always)]
    pub fn remove(&mut self, handle: Handle) -> Option<Open> {
        self.get(handle)?;
        self.free.push(handle.0);
        self.list[handle.0 as usize].take()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Open> {
        self.list.iter().flatten()
    }

    /// Takes out every request, with the handle that it had.
    pub fn drain(&mut self) -> impl Iterator<Item = (Handle, Open)> + use<> {
        self.free.clear();
        let list = (0..).zip(std::mem::take(&mut self.list));
        list.filter_map(|(index, open)| open.map(|open| ((index, open.request.id), open)))
    }
}
