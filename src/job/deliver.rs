//! Pushes a run's branches, and opens or updates one pull request for each, through the forge's own program.

use std::time::Duration;

use serde_json::Value;

use super::{RepoContext, Result, RunContext};
use crate::git::short_name;
use crate::model::{Forge, IntegrateRequest, Problem, ProblemKind, RepoBranch, branch_of, branch_ref};
use crate::process::{Cancel, Channel, Exit, Leftovers, Process};
use crate::text::{abridge, one_line};

const TIMEOUT: Duration = Duration::from_secs(120);
/// GitHub takes 65,536 characters.
const MAX_BODY_BYTES: usize = 60_000;
const AGAIN: &str = "then run `laneway integrate --pr` again";

pub struct Proposal {
    pub title: String,
    pub body: String,
}

impl RunContext {
    /// Gives the address of each request, and what is worth a mention.
    pub fn deliver(
        &self,
        request: &IntegrateRequest,
        proposal: &Proposal,
        cancel: &Cancel,
    ) -> Result<(Vec<String>, Vec<String>), Problem> {
        let (mut couriers, mut notes) = (Vec::new(), Vec::new());
        for (jobs, part) in self.parts_with_news(request)? {
            let prepared = PullRequestClient::new(jobs, part, cancel)
                .and_then(|courier| Ok((courier, jobs.vet(part, request, &part.tip, &part.base, cancel)?)));
            let (courier, noted) = prepared.map_err(|problem| jobs.placed(problem).within("nothing was pushed: "))?;
            couriers.push(courier);
            notes.extend(noted);
        }
        let deliver = |courier: &PullRequestClient| {
            courier.push().and_then(|()| courier.propose(proposal)).map_err(|problem| courier.jobs.placed(problem))
        };
        Ok((couriers.iter().map(deliver).collect::<Result<_, _>>()?, notes))
    }
}

struct PullRequestClient<'a> {
    jobs: RepoContext<'a>,
    part: &'a RepoBranch,
    cancel: &'a Cancel,
    into: &'a str,
    remote: String,
    /// Absent for a remote that is a folder, whose path the forge's program would take for a name.
    address: Option<String>,
    forge: Forge,
}

impl<'a> PullRequestClient<'a> {
    fn new(jobs: RepoContext<'a>, part: &'a RepoBranch, cancel: &'a Cancel) -> Result<Self, Problem> {
        jobs.require_branch_at(&part.tip)?;
        let refused = |cause: &str| Problem::new(ProblemKind::Refused, cause);
        let into =
            part.into.as_deref().map(short_name).ok_or_else(|| refused("the run did not start from a branch"))?;
        let (remote, address) = jobs.repo.remote_of(into)?.ok_or_else(|| {
            refused("the repository has no remote").hint(format!("add one with `git remote add origin URL`, {AGAIN}"))
        })?;
        let address =
            Some(without_login(&address)).filter(|address| address.contains(':') && !address.starts_with("file:"));
        let is_gitlab =
            address.as_ref().is_some_and(|address| address.split('/').take(3).any(|part| part.contains("gitlab")));
        let forge = jobs.settings.forge.unwrap_or(if is_gitlab { Forge::GitLab } else { Forge::GitHub });
        Ok(Self { jobs, part, cancel, into, remote, address, forge })
    }

    /// With no `+` and no `--force`, it only ever adds commits.
    fn push(&self) -> Result<(), Problem> {
        let refspec = format!("{}:{}", self.part.tip, branch_ref(self.jobs.run));
        self.jobs.repo.push(&self.remote, &refspec, self.cancel).map_err(|error| {
            Problem::new(ProblemKind::Refused, self.jobs.secrets.mask(&error.to_string())).hint(format!(
                "the work is safe on {}, and nothing was overwritten. Check your access to `{}`, and that nobody else \
                 has pushed to that branch; {AGAIN}",
                branch_of(self.jobs.run),
                self.remote
            ))
        })
    }

    fn propose(&self, Proposal { title, body }: &Proposal) -> Result<String, Problem> {
        let (branch, body) =
            (branch_of(self.jobs.run), abridge(&self.jobs.secrets.mask(body), MAX_BODY_BYTES).into_owned());
        let (title, description) =
            (format!("--title={}", self.jobs.secrets.mask(title)), format!("--description={body}"));
        let (ends, listing) = match self.forge {
            Forge::GitHub => (["--head", &branch, "--base", self.into], ["--json", "number,url,isCrossRepository"]),
            Forge::GitLab => (["--source-branch", &branch, "--target-branch", self.into], ["--output", "json"]),
        };
        let open: Vec<Value> =
            serde_json::from_str(&self.call("list", &[&ends[..], &listing].concat(), "")?).unwrap_or_default();
        // A fork may have a branch of the same name.
        let is_ours = |found: &&Value| {
            found["isCrossRepository"] != true && found["source_project_id"] == found["target_project_id"]
        };
        let ours = open.iter().find(is_ours);
        let number =
            ours.and_then(|found| found["iid"].as_u64().or(found["number"].as_u64())).map(|number| number.to_string());
        // Left to work out the source project, glab writes it to the git config.
        let source: Vec<&str> = self.address.iter().flat_map(|address| ["--head", address]).collect();
        let printed = match (self.forge, &number) {
            (Forge::GitHub, Some(number)) => self.call("edit", &[number, "--body-file", "-"], &body),
            (Forge::GitHub, None) => self.call("create", &[&ends[..], &[&title, "--body-file", "-"]].concat(), &body),
            (Forge::GitLab, Some(number)) => self.call("update", &[number, &description, "--yes"], ""),
            (Forge::GitLab, None) => {
                self.call("create", &[&ends[..], &source, &[&title, &description, "--yes"]].concat(), "")
            }
        }?;
        Ok(one_line(printed.split_whitespace().last().unwrap_or_default()))
    }

    fn call(&self, verb: &str, arguments: &[&str], stdin: &str) -> Result<String, Problem> {
        let (program, noun) = if self.forge == Forge::GitHub { ("gh", "pr") } else { ("glab", "mr") };
        let process = Process { leftovers: Leftovers::Spare, ..Process::new(program, self.jobs.repo.root(), TIMEOUT) };
        let process = process
            .args([noun, verb])
            .args(arguments)
            .args(self.address.iter().flat_map(|address| ["--repo", address]));
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let ended = process.env("NO_COLOR", "1").stdin(stdin).run(self.cancel, |channel, bytes| {
            if channel == Channel::Stdout { &mut stdout } else { &mut stderr }.extend(bytes)
        })?;
        let remedy = match ended.exit {
            Exit::Code(0) => return Ok(String::from_utf8_lossy(&stdout).into()),
            Exit::NotStarted(_) => format!("install `{program}`"),
            _ => format!("check your login with `{program} auth status`, or log in with `{program} auth login`"),
        };
        let said = one_line(&abridge(&self.jobs.secrets.mask(&String::from_utf8_lossy(&stderr)), 1000));
        let cause =
            format!("{} is pushed, but `{program} {noun} {verb}` {}: {said}", branch_of(self.jobs.run), ended.exit);
        Err(Problem::new(ProblemKind::Refused, cause.trim_end_matches([':', ' '])).hint(format!("{remedy}, {AGAIN}")))
    }
}

/// The address goes on a command line, where `ps` would show a token in it.
fn without_login(address: &str) -> String {
    let Some(mut url) = url::Url::parse(address).ok().filter(|url| url.scheme().starts_with("http")) else {
        return address.into();
    };
    let _ = (url.set_username(""), url.set_password(None));
    url.into()
}
