"""A worker's repository at the commit that a run names, with the suites that it configures."""

from collections.abc import Sequence

from speedgate.gate.config import ConfigDocument, config_in
from speedgate.measure.job import Job
from speedgate.measure.kinds.choice import SuiteChooser
from speedgate.measure.kinds.spec import ReadResults, SuiteSpec
from speedgate.measure.processes.pool import Location
from speedgate.measure.revisions import git
from speedgate.measure.revisions.mirrors import Mirror
from speedgate.measure.revisions.trees import BuildRecipe, TreeCache
from speedgate.model import DETACHED, Refused, Run, unknown


class Fetched:
    def __init__(
        self, job: Job, run: Run, url: str, registered: Sequence[SuiteSpec], read: ReadResults
    ) -> None:
        assert run.head_ref is not None
        job.tell(f"fetching {run.repository}")
        # A watched repository's run names commit ids, so it may do without the remote.
        ids = [run.head_ref, run.base or run.head_ref] if run.watched else []
        mirror = self.mirror = Mirror(job.settings.folder("mirrors"), url, job.poll, ids)
        # A resumed comparison keeps its commit, wherever the ref has moved.
        self.head = mirror.commit_of((run.paired and run.commit) or run.head_ref)
        self.branch = run.head_ref if mirror.has_branch(run.head_ref) else DETACHED
        cache = job.settings.folder("trees")
        self._sources = TreeCache(mirror, cache, BuildRecipe(), job.poll)
        source = self._sources.side(self.head).tree
        try:
            config = self.config = config_in(source) or ConfigDocument()
            configured = SuiteChooser(source, config, read).configured()
        except Refused as error:  # Name files as the repository does.
            raise Refused(str(error).replace(f"{source}/", "")) from None
        asked = config.applied(run.request)
        job.update(metrics=asked.metrics, threads=asked.threads)
        self._trees = TreeCache(mirror, cache, BuildRecipe.of(config.build, config.paths), job.poll)

        known = {suite.name: suite for suite in (*registered, *configured)}
        for name in set(run.suites) - known.keys():
            raise Refused(f"{unknown('suite', name, known)} List it in speedgate.toml.")
        self.suites = [known[name] for name in run.suites] or configured
        if not self.suites:
            raise Refused(
                "name a suite, or list some under `suites` in the repository's speedgate.toml"
            )
        own = (suite for suite in self.suites if suite in registered and not suite.builtin)
        self._checkouts = [source, *filter(None, {git.top(suite.folder) for suite in own})]

    def location(self, commit: str, python: str) -> Location:
        """Lay out and build a commit, as head's configuration says."""
        self._sources.side(self.head)  # Or a long search would push the suites out of the cache.
        return Location.of(self._trees.side(commit, python), self._checkouts)
