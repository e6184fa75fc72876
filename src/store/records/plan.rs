//! The records of tasks, and of a planner's drafts.

use std::collections::BTreeMap;

use schemars::JsonSchema;

use super::causes::Occasion;
use super::convert::{Record, default_from_model, record};
use crate::model::plan::{self, TaskId};
use crate::model::{CommitId, Enforcement, InlineTask, Size, Unit};

record! {
    #[serde(rename_all = "camelCase")]
    pub struct Task for plan::Task {
        id: TaskId,
        title: String,
        #[serde(rename = "action")]
        instruction: Instruction,
        needs: Vec<TaskId>,
        inferred_needs: Vec<TaskId>,
        scope: Vec<String>,
        enforcement: Option<Enforcement>,
        mutex: Option<String>,
        checks: Vec<String>,
        size: Size,
        agent: Option<String>,
        repo: Option<String>,
        changes: Changes,
        standing: Standing,
        context: Vec<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        attachments: Vec<Attachment>,
        #[serde(default)]
        approval: bool,
        #[serde(rename = "duty", default)]
        kind: TaskKind,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        occasion: Option<Occasion>,
        #[serde(rename = "heirs", default, skip_serializing_if = "Vec::is_empty")]
        superseded_by: Vec<TaskId>,
        #[serde(rename = "flaw")]
        plan_error: Option<String>,
        origin: Option<Origin>,
    }

    #[serde(rename_all = "camelCase")]
    pub enum Instruction for plan::Instruction {
        Prompt(text: String),
        Run(command: String),
    }

    pub struct Attachment for plan::Attachment {
        path: String,
        blob: Option<String>,
    }

    #[serde(rename_all = "camelCase")]
    pub enum TaskKind for plan::TaskKind {
        Work,
        Merge(commit: CommitId),
        Revert,
        Draft,
        Replan,
        Round,
        Judge,
        FinalReview,
    }

    #[serde(rename_all = "camelCase")]
    pub enum Changes for plan::Changes {
        Required,
        Allowed,
        Forbidden,
    }

    #[serde(rename_all = "camelCase")]
    pub enum Standing for plan::Standing {
        Open,
        Done,
        Optional,
    }

    pub struct Origin for plan::Origin {
        source: Source,
        id: String,
        path: String,
        line: Option<u32>,
        mark: Option<String>,
        marking: Marking,
    }

    pub struct Source for plan::Source {
        format: String,
        path: String,
        unit: Unit,
        goal: Option<String>,
    }

    #[serde(rename_all = "camelCase")]
    pub enum Marking for plan::Marking {
        Commit,
        Checkout,
    }

    #[derive(JsonSchema)]
    pub struct Draft for plan::Draft {
        tasks: Vec<InlineTask>,
        /// Each task that is to give way, and the new ones that take its place. With none, it is dropped.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        supersede: BTreeMap<TaskId, Vec<TaskId>>,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        reason: String,
    }
}

default_from_model!(TaskKind);
