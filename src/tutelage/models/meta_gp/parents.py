"""What nested tasks inherit from their parents, which are found by their paths."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tutelage._words import require
from tutelage.gp.arrays import Array, require_shapes
from tutelage.gp.inference.nesting import Belief, Groups, Nesting, Owners
from tutelage.inspection.task_effects import NestedEffects
from tutelage.models.meta_gp.all_rows import LATENT_DECIMALS
from tutelage.models.records import holds
from tutelage.persistence import schema
from tutelage.preprocessing.tasks import SEPARATOR, lineage


def family_tree(tasks: Sequence[str]) -> tuple[list[dict[str, int]], Owners]:
    """For each level, the position of each group's path; and their owners."""
    places: list[dict[str, int]] = [{} for _ in lineage(tasks[0])]
    owners: list[list[int]] = [[] for _ in places]
    for task in tasks:
        above = 0
        for path, found, own in zip(lineage(task), places, owners, strict=True):
            if found.setdefault(path, len(found)) == len(own):
                own.append(above)
            above = found[path]
    return places, [np.array(own) for own in owners]


@holds(schema.Parents)
@dataclass(frozen=True)
class Parents:
    tasks: tuple[str, ...]
    nesting: Nesting

    def require_fits(self, tasks: tuple[str, ...], levels: int, latents: int) -> None:
        is_whole = all(task.count(SEPARATOR) == levels - 1 for task in self.tasks)
        require(self.tasks == tasks and is_whole, "the parents are not those of the tasks")
        shapes = (self.nesting.variances, "latents levels"), (self.nesting.shifts, "latents tasks")
        require_shapes(*shapes, latents=latents, levels=levels, tasks=len(tasks))

    @cached_property
    def _tree(self) -> tuple[list[dict[str, int]], Owners]:
        return family_tree(self.tasks)

    @property
    def places(self) -> list[dict[str, int]]:
        return self._tree[0]

    @cached_property
    def levels(self) -> list[Groups]:
        """The root, and then each level down to the tasks."""
        return self.nesting.groups(self._tree[1])

    @cached_property
    def offsets(self) -> Array:
        """Of shape (latents, sources): those under which the members are fitted."""
        return np.round(self.levels[-1].offsets, LATENT_DECIMALS)

    @cached_property
    def held(self) -> Belief:
        """What each source's own experts hold of its level."""
        return self.levels[-1].given(self.offsets)

    def informed(self, said: Mapping[str, Array]) -> "Parents":
        """With more labels of some tasks, known or new: each one's precisions and shifts."""
        tasks = (*self.tasks, *(task for task in said if task not in self.places[-1]))
        places = {task: place for place, task in enumerate(tasks)}
        totals = np.zeros((2, len(self.nesting.shifts), len(tasks)))
        totals[..., : len(self.tasks)] = self.nesting.precisions, self.nesting.shifts
        for task, own in said.items():
            totals[..., places[task]] += own
        return Parents(tasks, Nesting(self.nesting.variances, *totals))

    def known(self, path: str | None) -> list[str]:
        """As much of the path's lineage as has had labels."""
        pairs = zip(lineage(path), self.places, strict=False)
        return [group for group, found in pairs if group in found]

    def inherited(self, path: str | None) -> Belief:
        """The level of the parent of a task on this path, from all but that task's own labels."""
        known, depth = self.known(path), len(self.places)
        place = self.places[len(known) - 1][known[-1]] if known else 0
        belief = self.levels[-1].cavity if len(known) == depth else self._beliefs[len(known)]
        unseen = self.nesting.variances[:, len(known) : depth - 1].sum(axis=1)
        return Belief(belief.mean[:, place], belief.variance[:, place] + unseen)

    def added_to(self, source: int, inherited: Belief) -> Belief:
        """What a source's experts lack of its level, where its parent's is believed to be this."""
        said = self.nesting.precisions[:, source], self.nesting.shifts[:, source]
        whole = Groups(inherited, self.nesting.variances[:, -1], *said).level
        mean, variance = (part - own[:, source] for part, own in zip(whole, self.held, strict=True))
        return Belief(mean, np.maximum(variance, 0.0))

    def effects(self) -> NestedEffects:
        effects = [groups.effect for groups in self.levels[1:]]
        return NestedEffects(effects, self.held, self.nesting.variances)

    @cached_property
    def _beliefs(self) -> list[Belief]:
        return [groups.level for groups in self.levels]
