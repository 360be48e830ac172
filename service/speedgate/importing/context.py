"""Complete what result files say with what CI and the checkout know."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from speedgate.importing.assembly import Draft
from speedgate.importing.records import Provenance
from speedgate.importing.result_file import ResultFile
from speedgate.measure.revisions import ancestry, ci, git, provenance
from speedgate.model import Revision, Run, is_commit_id, same_commit
from speedgate.runs.schemas import Labels


@dataclass(frozen=True)
class CommitContext:
    """The branch and commit that the command is running at, according to CI or the checkout."""

    revision: Revision
    dated: bool = False
    """`revision` has its commit's date."""
    overrides_branch: bool = False
    """CI does not vouch for the code, so the branch that a file names does not count."""
    overrides_history: bool = False
    """Nor does it vouch for the files, so that goes for their runs of other commits too."""
    own_commits: tuple[str, ...] = ()
    """The commits that the branch has and its base lacks."""

    @classmethod
    def of_ci(cls, labels: Labels) -> "CommitContext | None":
        told = ci.detect()
        # On some events, only the checkout can tell which commit was measured.
        top = git.top(Path.cwd()) if told.default_checkout else None
        return cls._at(top, told, labels) if told.branch else None

    @classmethod
    def of_checkout(cls, labels: Labels) -> "CommitContext":
        return cls._at(git.top(Path.cwd()), ci.detect(), labels)

    @classmethod
    def _at(cls, top: Path | None, told: ci.CiContext, labels: Labels) -> "CommitContext":
        if top and told.started_by_workflow and git.commit_of(top, "HEAD") == told.default_checkout:
            top = None
        here = provenance.of_folder(top, replace(told, branch=labels.branch or told.branch))
        if labels.base:
            here = replace(here, base=labels.base, base_date=None)
            if top:
                here = provenance.with_base(top, here, [labels.base])
        own = None
        if top and here.base_date:
            own = git.ask(top, "rev-list", f"{here.base}..HEAD", "--")
        return cls(
            here,
            dated=bool(top and git.commit_of(top, "HEAD")),
            overrides_branch=told.untrusted,
            overrides_history=told.handles_untrusted_files,
            own_commits=tuple((own or "").split()),
        )

    def undated(self) -> "CommitContext":
        return replace(self, revision=replace(self.revision, base_date=None), dated=False)

    def owns(self, commit: str | None) -> bool:
        return any(same_commit(commit, each) for each in (self.revision.commit, *self.own_commits))

    def labelled(self, run: Run) -> Run:
        """The run on this job's branch, if the one that its file names does not count."""
        if self.overrides_history or (self.overrides_branch and self.owns(run.commit)):
            return replace(run, branch=self.revision.branch)
        return run

    def completed(self, origin: Provenance, *, alone: bool) -> Provenance:
        """Fill in what the file leaves out.

        `alone` means that the file holds a single commit, which is then assumed to be this one.
        """
        here = self.revision
        # A fork's branch may be called main, and only CI knows that it is a fork's.
        if origin.branch is None or self.overrides_branch:
            origin = replace(origin, branch=here.branch)
        if origin.commit is None and alone:
            origin = replace(origin, commit=here.commit, dirty=here.dirty)
        if not same_commit(origin.commit, here.commit):
            return origin
        date = origin.date or (here.date if self.dated else None)
        return replace(
            origin, date=date, base=here.base, base_date=here.base_date, ancestry=here.ancestry
        )


def complete(
    files: Sequence[ResultFile], context: CommitContext | None, *, gating: bool = False
) -> list[list[Run]]:
    """Each file's runs. Only runs of the current commit are completed, and older ones are not."""
    _date_by_checkout(files, context if gating else None)
    commits = {draft.origin.commit for each in files for draft in each.drafts} - {None}
    newest = latest_commit([draft.run() for each in files for draft in each.drafts], context)
    found = []
    for file in files:
        alone = len({(draft.origin.commit, draft.origin.date) for draft in file.drafts}) == 1
        last = max((draft.run().date for draft in file.drafts), default=None)
        runs = list(file.runs)
        for draft in file.drafts:
            commit = draft.origin.commit
            if commit is None:
                own = alone or (gating and draft.run().date == last)
            else:
                own = len(commits) == 1 or (gating and commit == newest)
            if context and (own or context.owns(commit)):
                origin = context.completed(draft.origin, alone=alone)
                draft = replace(draft, origin=origin)
            runs.append(draft.run())
        found.append(list(map(context.labelled, runs)) if context else runs)
    return found


def latest_commit(runs: Sequence[Run], context: CommitContext | None) -> str | None:
    """The current commit if a run has it, or else the newest commit among the runs."""
    named = [run for run in runs if run.commit]
    own = [run for run in named if context and same_commit(run.commit, context.revision.commit)]
    return max(reversed(own or named), key=lambda run: run.date).commit if named else None


def _date_by_checkout(files: Sequence[ResultFile], context: CommitContext | None) -> None:
    """Give commits and bases their dates, so that late results fall into commit order.

    A file's own date gives way, since it may be the author's, which a rebase does not change.
    """
    origins = [draft.origin for file in files for draft in file.drafts]
    wanted = {each.base for each in origins} | {
        each.commit for each in origins if not each.dated_by_user
    }
    ids = [commit for commit in wanted if commit and is_commit_id(commit)]
    dates = ancestry.dates_of(Path.cwd(), ids) if context is None or context.dated else {}

    def dated(draft: Draft) -> Draft:
        origin = draft.origin
        known = None if origin.dated_by_user else dates.get(origin.commit or "")
        date, base_date = known or origin.date, dates.get(origin.base or "")
        return replace(draft, origin=replace(origin, date=date, base_date=base_date))

    for file in files if dates else ():
        file.drafts = [dated(draft) for draft in file.drafts]
