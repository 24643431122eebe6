//! Keeps the commits that an agent made in its copy, and adds them to other repositories.

mod collecting;
mod names;
mod restoring;

pub(crate) use self::{
    collecting::{collect, new_tips},
    restoring::{carry_over, import},
};
