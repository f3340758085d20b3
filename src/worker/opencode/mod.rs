//! OpenCode, over ACP.

mod project_config;
mod spec;

pub(super) use self::spec::SPEC;
