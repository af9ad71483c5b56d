//! Turns steps into waits: which count, what they are labelled, and who is to blame.

mod blame;
mod books;
mod carried;
mod filter;
mod history;
mod infer;
mod ledger;
mod life;
mod opener;
mod routes;
mod scope;
mod shares;
mod starts;
mod wait;

pub use blame::{Blamer, Causes};
pub use filter::Unmatched;
pub use history::History;
pub use ledger::Ledger;
pub use starts::{FEW_PIECES, Starts};
pub use wait::{Kind, Kinds, NOWHERE, Owner, Reasons, Route, Share, Sink, Site, Span, Wait};
