//! What a command may reach.

mod advice;
mod caches;
mod command_sandbox;
mod hint;
mod settings;

pub use self::settings::Confinement;
pub(crate) use self::{
    advice::Recourse,
    caches::keep_additions,
    command_sandbox::CommandSandbox,
    hint::{Limits, MAX_HINT_BYTES},
    settings::variable,
};
