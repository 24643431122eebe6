//! What a user and a project have set up beside agents and skills: other tools' rules, hooks, and the trust in them.
//!
//! [`files`] reads them, [`trust`] decides whether a project's may take effect, and [`report`] tells people what became of
//! each part.

mod files;
mod report;
mod supply;
mod trust;
mod unread;

pub(crate) use self::supply::Setup;
pub use self::{
    report::{Fate, SetupPart},
    trust::{ProjectGrants, TrustState},
};
