"""git.latest, which keeps a working copy current."""

import re
import shlex
from dataclasses import dataclass
from functools import partial
from typing import Literal

from state_engine.arguments import Line, Word
from state_engine.files.draft import Draft
from state_engine.files.forecast import Kind
from state_engine.files.sources import without_login
from state_engine.files.values import AbsolutePath
from state_engine.plugin import Context, Missing, Outcome, Plan, State, StateFailed
from state_engine.shell import Shell
from state_engine.system import accounts


def git_shell(context: Context, user: str | None, **env: str) -> Shell:
    return accounts.shell_as(context, user, {"GIT_TERMINAL_PROMPT": "0", **context.shell.env, **env})


@dataclass(kw_only=True, eq=False, repr=False)
class Latest(State):
    ignored = ("output_encoding", "sync_tags")
    unsupported = ("bare", "mirror", "password", "refspec_branch", "refspec_tag", "update_head")

    target: AbsolutePath
    rev: Word = "HEAD"
    branch: Word | None = None
    remote: Word = "origin"
    user: Word | None = None
    identity: AbsolutePath | None = None
    https_user: Line | None = None
    https_pass: Line | None = None
    depth: int | None = None
    submodules: bool = False
    fetch_tags: bool = True
    force_clone: bool = False
    force_checkout: bool = False
    force_fetch: bool = False
    force_reset: Literal[True, False, "remote-changes"] = False

    def _shell(self, context: Context) -> Shell:
        # Past a broken .git, git would go on to a repository that holds the target, and change that.
        env = {"GIT_CEILING_DIRECTORIES": context.forecast.resolve(self.target).rpartition("/")[0] or "/"}
        if self.identity:
            env["GIT_SSH_COMMAND"] = (
                f"ssh -oBatchMode=yes -oIdentitiesOnly=yes -i {shlex.quote(self.identity)}"
            )
        if self.https_user:
            # In the environment, so that the password is neither in a command line nor in .git/config.
            helper = '!f() { printf "username=%s\\npassword=%s\\n" "$LOGIN" "$SECRET"; }; f'
            origin = re.sub(r"(//[^/]*).*", r"\1", self.name)
            env |= {"LOGIN": self.https_user, "SECRET": self.https_pass or "", "GIT_CONFIG_COUNT": "1"}
            env |= {"GIT_CONFIG_KEY_0": f"credential.{origin}.helper", "GIT_CONFIG_VALUE_0": helper}
        return git_shell(context, self.user, **env)

    def _reaching(self, context: Context) -> list[str]:
        """git distrusts a local repository of another user. One that root owns is safe for anyone to read."""
        path = self.name.removeprefix("file://")
        if not path.startswith("/"):
            return []
        if not (entry := context.forecast.entry(path) or context.forecast.entry(f"{path}.git")):
            raise Missing(f"The repository {path} does not exist")
        return ["--upload-pack=git -c 'safe.directory=*' upload-pack"] if entry.uid == 0 else []

    def _resolve(self, context: Context) -> tuple[str, str | None]:
        """The commit that `rev` means at the remote, and its branch there if it names one."""
        words = "ls-remote", *self._reaching(context), "--symref", "--", self.name
        lines = [line.split("\t") for line in self._shell(context).check("git", *words).splitlines()]
        refs = {ref: value for value, ref in lines if not value.startswith("ref: ")}
        default = next(
            (value[16:] for value, ref in lines if ref == "HEAD" and value.startswith("ref: ")), None
        )
        branch = default if self.rev == "HEAD" else self.rev
        if commit := refs.get(f"refs/heads/{branch}"):
            return commit, branch
        for ref in (f"refs/tags/{self.rev}^{{}}", f"refs/tags/{self.rev}", self.rev):
            if ref in refs:
                return refs[ref], None
        if re.fullmatch(r"[0-9a-f]{7,64}", self.rev):
            return self.rev, None
        raise StateFailed(f"The repository has no branch or tag {self.rev!r}")

    def plan(self, context: Context) -> Plan | Outcome:
        draft = context.draft()
        if draft.view.entry(f"{self.target}/.git"):
            self._update(draft)
        else:
            self._clone(draft)
        if self.submodules and (draft or self._has_stale_submodules(context)):
            words = "submodule", "update", "--init", "--recursive"
            draft.run("git", "-C", self.target, *words, shell=self._shell(context))
            draft.changes["submodules"] = "updated"
        draft.view.uncertain = True
        doing = f"{'clone into' if 'new' in draft.changes else 'update'} {self.target}"
        return draft.plan(doing, otherwise=f"{self.target} is already up to date")

    def _has_stale_submodules(self, context: Context) -> bool:
        status = self._shell(context).check("git", "-C", self.target, "submodule", "status", "--recursive")
        return any(line.startswith(("-", "+")) for line in status.splitlines())

    def _clone(self, draft: Draft) -> None:
        context, shell = draft.context, self._shell(draft.context)
        old, reaching = draft.view.entry(self.target), self._reaching(context)
        if old and (old.kind is not Kind.DIRECTORY or draft.view.names(self.target)):
            if not self.force_clone:
                raise StateFailed(
                    f"{self.target} is neither empty nor a repository, and force_clone is not set"
                )
            draft.then(partial(self._resolve, context))
            for name in draft.view.names(self.target) or [""]:
                draft.remove(f"{self.target}/{name}")
        if not context.forecast.changed:  # Otherwise git or the user may be yet to come.
            draft.changes["revision"] = {"old": None, "new": self._resolve(context)[0]}

        def clone() -> None:
            commit, branch = self._resolve(context)
            named = (
                []
                if self.rev in ("HEAD", commit) or self.rev.startswith("refs/")
                else [f"--branch={self.rev}"]
            )
            depth = [f"--depth={self.depth}"] if self.depth and self.rev != commit else []
            options = (
                *reaching,
                *named,
                *depth,
                *["--no-tags"] * (not self.fetch_tags),
                f"--origin={self.remote}",
            )
            shell.check("git", "clone", "--quiet", "--no-local", *options, "--", self.name, self.target)
            if self.rev.startswith("refs/"):
                self._fetch(context)
            self._check_out(shell, commit, branch)
            draft.changes["revision"] = {
                "old": None,
                "new": shell.check("git", "-C", self.target, "rev-parse", "HEAD"),
            }

        draft.then(clone)
        draft.changes["new"] = f"{without_login(self.name)} => {self.target}"

    def _fetch(self, context: Context) -> None:
        options = [f"--depth={self.depth}"] * bool(self.depth) + ["--force"] * self.force_fetch
        options += ["--tags" if self.fetch_tags else "--no-tags", *self._reaching(context)]
        wanted = [f"+refs/heads/*:refs/remotes/{self.remote}/*"] + [self.rev] * self.rev.startswith("refs/")
        self._shell(context).check(
            "git", "-C", self.target, "fetch", "--quiet", *options, self.remote, *wanted
        )

    def _check_out(self, shell: Shell, commit: str, branch: str | None) -> None:
        local = self.branch or branch
        force = ["--force"] * bool(self.force_reset or self.force_checkout)
        shell.check(
            "git",
            "-C",
            self.target,
            "checkout",
            "--quiet",
            *force,
            *(["-B", local] if local else ["--detach"]),
            commit,
        )
        if branch:
            for key, value in (("remote", self.remote), ("merge", f"refs/heads/{branch}")):
                shell.check("git", "-C", self.target, "config", f"branch.{local}.{key}", value)

    def _update(self, draft: Draft) -> None:
        context, shell = draft.context, self._shell(draft.context)
        ask = partial(shell.ask, "git", "--no-optional-locks", "-C", self.target)
        edited = shell.check("git", "--no-optional-locks", "-C", self.target, "status", "--porcelain", "-uno")
        commit, branch = self._resolve(context)
        head = ask("rev-parse", "-q", "--verify", "HEAD").stdout
        current = ask("branch", "--show-current").stdout
        if (address := ask("config", f"remote.{self.remote}.url").stdout) != self.name:
            verb = "set-url" if address else "add"
            draft.run("git", "-C", self.target, "remote", verb, "--", self.remote, self.name, shell=shell)
            draft.changes[f"remotes/{self.remote}"] = without_login(self.name)
        moves = not head.startswith(commit)
        switches = self.branch not in (None, current)
        if edited and (self.force_reset is True or (self.force_reset and moves)):
            draft.changes["forced update"] = True
        elif not (moves or switches):
            return
        elif edited and not (self.force_checkout and switches):
            raise StateFailed(f"{self.target} has changes that are not committed, and force_reset is not set")
        if switches:
            draft.changes["local branch"] = {"old": current, "new": self.branch}
        if moves:
            draft.changes["revision"] = {"old": head or None, "new": commit}
        # A shallow copy's fetched commits are not joined to each other, so each must be named.
        fetched = [*ask("rev-parse", "--remotes").stdout.split(), *draft.lines(f"{self.target}/.git/shallow")]
        check = partial(self._check_nothing_is_lost, shell, commit, self.branch or branch, current, fetched)
        if ask("cat-file", "-e", f"{commit}^{{commit}}").retcode == 0:
            check()
        draft.then(partial(self._fetch, context))
        draft.then(check)
        draft.then(partial(self._check_out, shell, commit, branch))

    def _check_nothing_is_lost(
        self, shell: Shell, commit: str, local: str | None, current: str, fetched: list[str]
    ) -> None:
        """Commits that were made here must not be orphaned, nor leave the working copy unasked."""
        if self.force_reset:
            return
        stays = current == local or (current and (self.branch or self.force_checkout))
        tips = [f"refs/heads/{local}"] * bool(local) + ["HEAD"] * (not stays)
        known = [commit] if stays and not self.depth else [commit, "--remotes", "--tags", *fetched]
        words = "rev-list", "--max-count=1", "--ignore-missing", *tips, "--not", *known
        if tips and shell.check("git", "-C", self.target, *words):
            raise StateFailed(
                f"{commit[:12]} is no fast-forward of {self.target}, and force_reset is not set"
            )
