//! The runtime's side of private copies: when one is made, and what a change must pass before it is merged.

mod harvests;
mod isolated;
mod merging;

pub(crate) use self::{
    harvests::Harvester,
    isolated::Isolated,
    merging::{Change, MergeError, merge},
};
