pub(crate) mod check;
pub(crate) mod explain;
pub(crate) mod list;
pub(crate) mod manage;
pub(crate) mod run;
