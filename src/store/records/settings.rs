//! The records of the settings that a run pins.
//!
//! A run must open whatever settings were added or removed since it began. So these records ignore unknown keys, and
//! give a missing key the model's default.

use std::collections::BTreeMap;

use super::convert::{HumanDuration, Record, default_from_model, record};
use crate::model::{self, Enforcement, Priority};

record! {
    #[serde(default)]
    pub struct Settings for model::Settings {
        jobs: usize,
        check_jobs: usize,
        check_parallel: usize,
        attempts: u32,
        on_failure: FailurePolicy,
        enforcement: Enforcement,
        fresh_check: bool,
        head_start: bool,
        wait_on_outage: bool,
        notify: Option<String>,
        agent: Vec<String>,
        reviewer: Vec<String>,
        planner: Vec<String>,
        replan: Replan,
        max_replans: usize,
        max_rounds: Option<usize>,
        forge: Option<Forge>,
        review: Review,
        routing: Routing,
        budget: Budget,
        agents: BTreeMap<String, Agent>,
        checks: BTreeMap<String, Check>,
        worktree: Worktree,
        sandbox: Sandbox,
        repos: BTreeMap<String, Repository>,
        cluster: Option<Cluster>,
        prompts: BTreeMap<String, String>,
        plugins: BTreeMap<String, Pin>,
        regenerate: BTreeMap<String, String>,
    }

    #[serde(rename_all = "lowercase")]
    pub enum FailurePolicy for model::FailurePolicy {
        Block,
        Finish,
        Stop,
    }

    #[serde(rename_all = "lowercase")]
    pub enum Replan for model::Replan {
        Off,
        Suggest,
        Apply,
    }

    #[serde(rename_all = "lowercase")]
    pub enum Forge for model::Forge {
        GitHub,
        GitLab,
    }

    #[serde(default)]
    pub struct Review for model::Review {
        threshold: Priority,
        #[serde(rename = "final")]
        whole_run: bool,
    }

    #[serde(default)]
    pub struct Routing for model::Routing {
        s: Vec<String>,
        m: Vec<String>,
        l: Vec<String>,
        escalate_after: Option<u32>,
        escalate_to: Vec<String>,
        escalate_effort: Option<String>,
    }

    #[serde(default)]
    pub struct Budget for model::Budget {
        usd: Option<f64>,
        tokens: Option<u64>,
        time: Option<HumanDuration>,
        task: Limits,
    }

    #[serde(default)]
    pub struct Limits for model::Limits {
        usd: Option<f64>,
        tokens: Option<u64>,
        time: Option<HumanDuration>,
    }

    #[serde(default)]
    pub struct Agent for model::Agent {
        harness: String,
        model: Option<String>,
        effort: Option<String>,
        program: Option<String>,
        command: Vec<String>,
        args: Vec<String>,
        instructions: Option<String>,
        mcp: BTreeMap<String, McpServer>,
        queue: Option<String>,
        max_jobs: Option<usize>,
        timeout: HumanDuration,
        idle_timeout: Option<HumanDuration>,
    }

    pub struct McpServer for model::McpServer {
        command: Vec<String>,
        /// Only the runs of version 0.1 hold the values.
        #[serde(default)]
        env: BTreeMap<String, Option<String>>,
    }

    #[serde(default)]
    pub struct Check for model::Check {
        run: String,
        first: bool,
        group: Option<String>,
        retries: u8,
        timeout: HumanDuration,
        paths: Vec<String>,
        reports: Option<String>,
        baseline: Option<String>,
        queue: Option<String>,
    }

    #[serde(default)]
    pub struct Worktree for model::Worktree {
        setup: Option<String>,
        setup_inputs: Vec<String>,
        setup_timeout: HumanDuration,
        copy: Vec<String>,
        caches: Vec<String>,
        min_free_mb: u64,
    }

    #[serde(default)]
    pub struct Sandbox for model::Sandbox {
        enabled: bool,
        write: Vec<String>,
        read: Vec<String>,
        hide: Vec<String>,
        env: Vec<String>,
    }

    #[serde(default)]
    pub struct Repository for model::Repository {
        path: String,
        base: Option<String>,
        remote: Option<String>,
        checks: BTreeMap<String, Check>,
        worktree: Worktree,
    }

    #[serde(default)]
    pub struct Cluster for model::Cluster {
        temporal: String,
        remote: String,
        namespace: String,
        queue: String,
        heartbeat_timeout: HumanDuration,
        snapshot_interval: HumanDuration,
        tls: bool,
        ca_file: Option<String>,
        cert_file: Option<String>,
        key_file: Option<String>,
        insecure: bool,
    }

    pub struct Pin for model::Pin {
        path: String,
        sha256: String,
    }
}

default_from_model!(Settings, Review, Routing, Budget, Limits, Agent, Check, Worktree, Sandbox, Repository, Cluster);
