pub(crate) mod check;
pub(crate) mod config;
pub(crate) mod explain;
pub(crate) mod list;
pub(crate) mod login;
pub(crate) mod manage;
pub(crate) mod models;
pub(crate) mod run;
