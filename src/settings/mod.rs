//! Makes one typed [`Settings`] from flags, action inputs and the two settings files.
//!
//! Start at `table.rs`, which declares every setting. `load.rs` lays the sources over each other.
//! Keys and tokens are no settings: they stay in [`Variables`], which is never recorded.

mod agent_choice;
pub mod credentials;
mod file;
mod given;
mod host_list;
mod load;
mod path_list;
mod questions;
mod table;
pub mod user_dirs;
mod value;
mod variables;

pub use self::{
    agent_choice::{AgentChoice, ChoiceSettings},
    credentials::CREDENTIALS,
    file::{FILE, FILE_LIMIT, read_file},
    given::{Given, SettingsLayer, unknown_name},
    host_list::{Host, HostPattern},
    load::{JOB_LIMIT, Sources, load},
    path_list::PathList,
    table::{SettingScope, Settings, Spec},
    value::{Effort, NetworkMode, SettingKind, WriterKind, split_list},
    variables::Variables,
};
