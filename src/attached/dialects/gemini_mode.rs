//! Works out whether Gemini CLI is in its plan mode.
//!
//! Version 0.72.0 tells that to no hook, and keeps it out of its transcript. So the mode is taken
//! from how the session was started, and then from the tool calls that change or betray it.

use std::{ffi::OsString, path::Path};

use regex::Regex;

use crate::{
    attached::hook_event::{AgentMode, ToolUse},
    process, text,
};

/// The mode by Gemini CLI's command line, or else by its settings in `cwd` or in the home.
pub(super) fn at_the_start(cwd: &Path) -> AgentMode {
    let home = std::env::var_os("GEMINI_CLI_HOME").map(Into::into);
    let dirs = [Some(cwd.to_owned()), home.or_else(std::env::home_dir)];
    let by_flag = process::commands_above().iter().find_map(|it| by_flag(it));
    by_flag
        .or_else(|| dirs.iter().flatten().find_map(|dir| by_settings(dir)))
        .unwrap_or(AgentMode::Working)
}

fn by_flag(command: &[OsString]) -> Option<AgentMode> {
    let arguments = command.iter().filter_map(|it| it.to_str());
    let mut words = arguments.flat_map(|it| it.splitn(2, '='));
    match words.find(|it| matches!(*it, "--approval-mode" | "--yolo" | "-y"))? {
        "--approval-mode" => words.next().map(AgentMode::named),
        _ => Some(AgentMode::Working),
    }
}

fn by_settings(dir: &Path) -> Option<AgentMode> {
    let file = dir.join(".gemini/settings.json");
    let settings = text::read_if_present(file.is_file().then_some(&file)?).ok()?;
    // The file may have comments, which a parser of JSON would refuse.
    let setting = Regex::new(r#"(?m)(?:^|[{,])\s*"defaultApprovalMode"\s*:\s*"(\w+)""#).ok()?;
    Some(AgentMode::named(&setting.captures(&settings)?[1]))
}

/// The mode that `call` has switched to, or can only have been made in.
pub(super) fn after(call: &ToolUse) -> Option<AgentMode> {
    let says = |words| call.output.contains(words);
    // In plan mode, the agent can write only its plans, which are Markdown.
    let file = call.input["file_path"].as_str().unwrap_or_default();
    match call.tool.as_str() {
        "enter_plan_mode" if says("Switching to Plan mode") => Some(AgentMode::Planning),
        "exit_plan_mode" if says("Plan approved") => Some(AgentMode::Working),
        "exit_plan_mode" => Some(AgentMode::Planning),
        "write_file" | "replace" if !call.failed && !file.ends_with(".md") => {
            Some(AgentMode::Working)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::{AgentMode::*, *};

    #[test]
    fn a_flag_or_a_setting_gives_the_mode_at_the_start() {
        for (command, mode) in [
            ("gemini --approval-mode plan -p Go", Some(Planning)),
            ("gemini --approval-mode=plan", Some(Planning)),
            ("gemini --yolo", Some(Working)),
            ("gemini -p plan", None),
        ] {
            let words: Vec<_> = command.split(' ').map(OsString::from).collect();
            assert_eq!(by_flag(&words), mode, "{command}");
        }
        let dir = tempfile::tempdir().unwrap();
        fs_err::create_dir(dir.path().join(".gemini")).unwrap();
        let settings = "{\"general\": {\n// \"defaultApprovalMode\": \"default\"\n\
            \"defaultApprovalMode\": \"plan\"}}";
        fs_err::write(dir.path().join(".gemini/settings.json"), settings).unwrap();
        assert_eq!(by_settings(dir.path()), Some(Planning));
    }

    #[test]
    fn a_tool_call_can_show_the_mode() {
        for (tool, file, output, mode) in [
            (
                "enter_plan_mode",
                "",
                "Switching to Plan mode.",
                Some(Planning),
            ),
            ("exit_plan_mode", "", "Plan rejected.", Some(Planning)),
            ("exit_plan_mode", "", "Plan approved.", Some(Working)),
            ("write_file", "plans/a.md", "Written.", None),
            ("replace", "a.py", "Replaced.", Some(Working)),
        ] {
            let call = ToolUse {
                tool: tool.into(),
                input: serde_json::json!({"file_path": file}),
                output: output.into(),
                failed: false,
            };
            assert_eq!(after(&call), mode, "{tool}: {output}");
        }
    }
}
