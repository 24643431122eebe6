pub(crate) mod agents;
pub(crate) mod editor;
mod plan;
pub(crate) mod runs;
pub(crate) mod settings;
pub(crate) mod trial;
