//! Reads the team file and the agent files that give a workflow's roles their instructions.

use laneway_markdown::front_matter;
use laneway_sdk::source::files::EntryKind;
use laneway_sdk::source::{join, join_sections, names_in, read_optional};

use crate::front_matter_field;

pub struct Team {
    /// The folder that holds `workflows`, `teams` and `agents`.
    root: String,
    /// The body of the team file, which has a line `- role: description` for each role. A workflow may have no team.
    members: Option<String>,
}

impl Team {
    /// Finds the team that names this workflow, or else the only team, if that names no workflow.
    pub fn find(root: &str, workflow: &str) -> Self {
        let folder = join(root, "teams");
        let mut team_files: Vec<String> = Vec::new();
        for name in names_in(&folder, EntryKind::File) {
            if name.ends_with(".team.md")
                && let Some(text) = read_optional(&join(&folder, &name))
            {
                team_files.push(text);
            }
        }

        let team_file = team_files.iter().find(|text| match workflow_named_in(text) {
            Some(name) => name == workflow,
            None => team_files.len() == 1,
        });
        Self { root: root.to_owned(), members: team_file.map(|text| body(text).to_owned()) }
    }

    /// Returns whether there is a team file and it does not list the role.
    pub fn lacks(&self, role: &str) -> bool {
        self.members.is_some() && self.entry_for(role).is_none()
    }

    /// Returns the role's description in the team file, followed by the body of its agent's file.
    pub fn instructions_for(&self, role: &str) -> String {
        let entry = self.entry_for(role).unwrap_or_default();
        let (options, description): (Vec<&str>, Vec<&str>) =
            entry.split_whitespace().partition(|word| word.contains('='));
        let agent = options.iter().find_map(|option| option.strip_prefix("agent=")).unwrap_or(role);
        join_sections(&[("", description.join(" ")), ("", self.agent_instructions(agent).unwrap_or_default())])
    }

    /// Returns the text after the colon on the role's line in the team file.
    fn entry_for(&self, role: &str) -> Option<&str> {
        for line in self.members.as_deref()?.lines() {
            let Some(item) = line.trim_start().strip_prefix('-') else { continue };
            let (name, entry) = item.split_once(':').unwrap_or((item, ""));
            if name.trim() == role {
                return Some(entry);
            }
        }
        None
    }

    fn agent_instructions(&self, agent: &str) -> Option<String> {
        for folder in [join(&self.root, "agents"), ".pi/agents".to_owned()] {
            for file in names_in(&folder, EntryKind::File) {
                let Some(text) = read_optional(&join(&folder, &file)) else { continue };
                let name = front_matter_field(&text, "name").unwrap_or(file.trim_end_matches(".md"));
                if name.eq_ignore_ascii_case(agent) {
                    return Some(body(&text).to_owned());
                }
            }
        }
        None
    }
}

fn workflow_named_in(team_file: &str) -> Option<&str> {
    front_matter_field(team_file, "defaultWorkflow").or_else(|| front_matter_field(team_file, "workflow"))
}

/// Returns a file's text without its front matter.
fn body(text: &str) -> &str {
    front_matter(text).map_or(text, |(_, body)| body)
}
