"""The agents before and after a change, in groups that fare alike."""

from collections import defaultdict
from typing import NamedTuple

from registry_compiler.model.agent import DEFAULT_AGENT
from registry_compiler.permissions.agents import Agents


class AgentGroup(NamedTuple):
    """Agents that have one operation on the same sides."""

    names: tuple[str, ...]
    had: bool
    has: bool


class AgentSides(NamedTuple):
    old: Agents
    new: Agents

    @property
    def names(self) -> list[str]:
        """Empty if neither side has an agent. Otherwise `default` stands for the calls that name none, too."""
        names = {*self.old.toolsets, *self.new.toolsets}
        return sorted({*names, DEFAULT_AGENT}) if names else []

    def groups(self, slug: str, operation: str) -> list[AgentGroup]:
        """Those that have the operation on neither side are left out."""
        found = defaultdict(list)
        for name in self.names:
            found[self.old.named(name).has(slug, operation), self.new.named(name).has(slug, operation)].append(name)
        return [AgentGroup(tuple(names), *sides) for sides, names in found.items() if any(sides)]

    def differ_on(self, slug: str) -> bool:
        """Whether some agent may have other operations of a tool."""

        def patterns(side: Agents, name: str) -> object:
            tools = side.named(name).tools
            return None if tools is None else set(tools.get(slug, ()))

        return any(patterns(self.old, name) != patterns(self.new, name) for name in self.names)
