//! One typed [`Settings`] from flags, action inputs and the settings file. Start at `table.rs`.

mod agent_choice;
pub mod credentials;
mod file;
mod given;
mod host_list;
mod load;
mod path_list;
mod questions;
mod sources;
mod suggestion;
mod table;
pub mod user_dirs;
mod value;
mod variables;

pub use self::{
    agent_choice::AgentChoice,
    credentials::CREDENTIALS,
    file::{FILE, FILE_LIMIT, read_file},
    given::{Given, SettingsLayer},
    host_list::{Host, HostPattern},
    load::{JOB_LIMIT, load},
    path_list::PathList,
    sources::Sources,
    suggestion::unknown_name,
    table::{SettingScope, Settings, Spec},
    value::{Effort, NetworkMode, SettingKind, WriterKind, split_list},
    variables::Variables,
};
