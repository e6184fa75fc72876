//! Pushes a run's branches, and opens or updates one pull request for each, through the forge's own program.

use std::time::Duration;

use serde_json::Value;

use super::{Unpushed, refused};
use crate::git::short_name;
use crate::job::{RepoContext, RunContext};
use crate::model::{Destination, Forge, IntegrateRequest, Problem, RepoBranch, branch_of, branch_ref};
use crate::process::{Cancel, Channel, Exit, Leftovers, Process};
use crate::text::{abridge, one_line};

const TIMEOUT: Duration = Duration::from_secs(120);
/// GitHub takes 65,536 characters.
const MAX_BODY_BYTES: usize = 60_000;
const AGAIN: &str = "then run `laneway integrate --pr` again";

/// The text of a pull request.
pub struct Proposal {
    pub title: String,
    pub body: String,
}

impl RunContext {
    /// Fails if a branch cannot or must not be pushed, so that no time is spent on verifying it.
    pub fn require_deliverable(&self, request: &IntegrateRequest, unpushed: Unpushed) -> Result<(), Problem> {
        self.pull_request_clients(request, unpushed)?;
        Ok(())
    }

    /// Pushes each branch as it is, and returns the address of each pull request. The caller has verified the branches.
    pub fn deliver(
        &self,
        request: &IntegrateRequest,
        unpushed: Unpushed,
        proposal: &Proposal,
        cancel: &Cancel,
    ) -> Result<Vec<String>, Problem> {
        let mut addresses = Vec::new();
        for client in self.pull_request_clients(request, unpushed)? {
            let name_repo = |problem: Problem| client.context.name_repo_in(problem);
            client.push(cancel).map_err(name_repo)?;
            addresses.push(client.propose(proposal, cancel).map_err(name_repo)?);
        }
        Ok(addresses)
    }

    fn pull_request_clients<'a>(
        &'a self,
        request: &'a IntegrateRequest,
        unpushed: Unpushed,
    ) -> Result<Vec<PullRequestClient<'a>>, Problem> {
        let mut clients = Vec::new();
        for (context, branch) in self.branches_with_work(request)? {
            let client = PullRequestClient::new(context, branch, unpushed);
            clients.push(client.map_err(|problem| context.nothing_done(Destination::PullRequest, problem))?);
        }
        Ok(clients)
    }
}

/// Pushes and proposes the run's branch in one repository.
struct PullRequestClient<'a> {
    context: RepoContext<'a>,
    tip: &'a str,
    /// The short name of the branch that the pull request is to be merged into.
    target: &'a str,
    remote: String,
    /// A remote that is a folder has no address here, since the forge's program would take its path for a name.
    address: Option<String>,
    forge: Forge,
}

impl<'a> PullRequestClient<'a> {
    fn new(context: RepoContext<'a>, branch: &'a RepoBranch, unpushed: Unpushed) -> Result<Self, Problem> {
        context.require_branch_at(&branch.tip)?;
        let Some(target) = branch.into.as_deref().map(short_name) else {
            return Err(refused("the run did not start from a branch"));
        };
        let Some((remote, address)) = context.repo.remote_of(target)? else {
            let hint = format!("add one with `git remote add origin URL`, {AGAIN}");
            return Err(refused("the repository has no remote").hint(hint));
        };
        context.require_publishable(branch, &remote, unpushed)?;
        let is_folder = !address.contains(':') || address.starts_with("file:");
        let address = if is_folder { None } else { Some(without_login(&address)) };
        let detected = if address.as_deref().is_some_and(is_gitlab) { Forge::GitLab } else { Forge::GitHub };
        let forge = context.settings.forge.unwrap_or(detected);
        Ok(Self { context, tip: &branch.tip, target, remote, address, forge })
    }

    /// The refspec has no `+`, so the push only ever adds commits.
    fn push(&self, cancel: &Cancel) -> Result<(), Problem> {
        let refspec = format!("{}:{}", self.tip, branch_ref(self.context.run));
        self.context.repo.push(&self.remote, &refspec, cancel).map_err(|error| {
            refused(self.context.secrets.mask(&error.to_string())).hint(format!(
                "the work is safe on {}, and nothing was overwritten. Check your access to `{}`, and that nobody else \
                 has pushed to that branch; {AGAIN}",
                branch_of(self.context.run),
                self.remote
            ))
        })
    }

    /// Opens a pull request or updates the open one, and returns its address.
    fn propose(&self, proposal: &Proposal, cancel: &Cancel) -> Result<String, Problem> {
        let secrets = self.context.secrets;
        let body = abridge(&secrets.mask(&proposal.body), MAX_BODY_BYTES).into_owned();
        let printed = match self.find_open(cancel)? {
            Some(number) => self.update(number, &body, cancel)?,
            None => self.create(&secrets.mask(&proposal.title), &body, cancel)?,
        };
        Ok(one_line(printed.split_whitespace().last().unwrap_or_default()))
    }

    /// Returns the number of the open pull request for the run's branch.
    fn find_open(&self, cancel: &Cancel) -> Result<Option<u64>, Problem> {
        let source = branch_of(self.context.run);
        let mut arguments = self.branch_arguments(&source);
        arguments.extend(match self.forge {
            Forge::GitHub => ["--json", "number,url,isCrossRepository"],
            Forge::GitLab => ["--output", "json"],
        });
        let listing = self.call("list", &arguments, "", cancel)?;
        let open: Vec<Value> = serde_json::from_str(&listing).map_err(|error| {
            let cause = format!("{source} is pushed, but the list of open pull requests cannot be read: {error}");
            refused(cause).hint(format!("update the forge's program, {AGAIN}"))
        })?;
        // A fork may have a branch of the same name.
        let Some(ours) = open.iter().find(|found| !is_from_fork(found)) else { return Ok(None) };
        Ok(ours["iid"].as_u64().or(ours["number"].as_u64()))
    }

    fn create(&self, title: &str, body: &str, cancel: &Cancel) -> Result<String, Problem> {
        let source = branch_of(self.context.run);
        let title = format!("--title={title}");
        let description = format!("--description={body}");
        let mut arguments = self.branch_arguments(&source);
        match self.forge {
            Forge::GitHub => {
                arguments.extend([title.as_str(), "--body-file", "-"]);
                self.call("create", &arguments, body, cancel)
            }
            Forge::GitLab => {
                // Left to work out the source project, glab writes it to the git config.
                if let Some(address) = &self.address {
                    arguments.extend(["--head", address.as_str()]);
                }
                arguments.extend([title.as_str(), description.as_str(), "--yes"]);
                self.call("create", &arguments, "", cancel)
            }
        }
    }

    fn update(&self, number: u64, body: &str, cancel: &Cancel) -> Result<String, Problem> {
        let number = number.to_string();
        match self.forge {
            Forge::GitHub => self.call("edit", &[number.as_str(), "--body-file", "-"], body, cancel),
            Forge::GitLab => {
                let description = format!("--description={body}");
                self.call("update", &[number.as_str(), description.as_str(), "--yes"], "", cancel)
            }
        }
    }

    /// Returns the arguments that name the two ends of the pull request.
    fn branch_arguments<'s>(&'s self, source: &'s str) -> Vec<&'s str> {
        match self.forge {
            Forge::GitHub => vec!["--head", source, "--base", self.target],
            Forge::GitLab => vec!["--source-branch", source, "--target-branch", self.target],
        }
    }

    /// Runs `gh pr VERB` or `glab mr VERB`, and returns what it printed.
    fn call(&self, verb: &str, arguments: &[&str], stdin: &str, cancel: &Cancel) -> Result<String, Problem> {
        let (program, noun) = match self.forge {
            Forge::GitHub => ("gh", "pr"),
            Forge::GitLab => ("glab", "mr"),
        };
        let folder = self.context.repo.root();
        let mut process = Process { leftovers: Leftovers::Spare, ..Process::new(program, folder, TIMEOUT) };
        process = process.args([noun, verb]).args(arguments);
        if let Some(address) = &self.address {
            process = process.args(["--repo", address.as_str()]);
        }
        let mut stdout: Vec<u8> = Vec::new();
        let mut stderr: Vec<u8> = Vec::new();
        let ended = process.env("NO_COLOR", "1").stdin(stdin).run(cancel, |channel, bytes| {
            if channel == Channel::Stdout {
                stdout.extend(bytes);
            } else {
                stderr.extend(bytes);
            }
        })?;
        let remedy = match ended.exit {
            Exit::Code(0) => return Ok(String::from_utf8_lossy(&stdout).into()),
            Exit::NotStarted(_) => format!("install `{program}`"),
            _ => format!("check your login with `{program} auth status`, or log in with `{program} auth login`"),
        };
        let complaint = one_line(&abridge(&self.context.secrets.mask(&String::from_utf8_lossy(&stderr)), 1000));
        let branch = branch_of(self.context.run);
        let cause = format!("{branch} is pushed, but `{program} {noun} {verb}` {}: {complaint}", ended.exit);
        Err(refused(cause.trim_end_matches([':', ' '])).hint(format!("{remedy}, {AGAIN}")))
    }
}

/// GitHub says so in one field, and GitLab by two project ids that differ.
fn is_from_fork(pull_request: &Value) -> bool {
    pull_request["isCrossRepository"] == true || pull_request["source_project_id"] != pull_request["target_project_id"]
}

/// The host of a URL is among its first three segments.
fn is_gitlab(address: &str) -> bool {
    address.split('/').take(3).any(|segment| segment.contains("gitlab"))
}

/// The address goes on a command line, where `ps` would show a token in it.
fn without_login(address: &str) -> String {
    match url::Url::parse(address) {
        Ok(mut url) if url.scheme().starts_with("http") => {
            // These fail only for a URL with no host, which has no login either.
            let _ = url.set_username("");
            let _ = url.set_password(None);
            url.into()
        }
        _ => address.into(),
    }
}
