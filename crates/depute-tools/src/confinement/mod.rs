//! What a command may reach.

mod cell;
mod choice;
mod hint;

pub use self::choice::Confinement;
pub(crate) use self::{
    cell::Cell,
    choice::variable,
    hint::{MAX_HINT_BYTES, hint},
};
