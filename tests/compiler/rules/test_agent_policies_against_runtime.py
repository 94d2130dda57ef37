"""Policies about agents, fixed arguments, budgets, exposure and `together`, against the runtime's answers both ways.

The oracle shares no code with the prover: it asks `authorize` about every organisation, agent, moment and call.
"""

import json
import os
import random
import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import combinations, product

from pydantic_core import to_jsonable_python

from registry_compiler.compiler.ledger.history import Step
from registry_compiler.compiler.ledger.ledgers import stepped
from registry_compiler.compiler.manifest.from_ledger import RowWriter
from registry_compiler.compiler.manifest.state import RegistryState
from registry_compiler.compiler.rules.checked_tree import CheckedTree
from registry_compiler.compiler.rules.fatal import load_file
from registry_compiler.compiler.rules.run_rules import run_rules
from registry_compiler.compiler.rules.smallest_cover import smallest_cover
from registry_compiler.compiler.source.snapshot import Snapshot
from registry_compiler.model.base import parse_time
from support import binding, operation, tool
from support.format2 import SummingLimiter
from support.publisher import Publisher, envelope, payload

TRIALS = int(os.environ.get("POLICY_TRIALS", "15"))
NOW = datetime(2026, 1, 10, tzinfo=UTC)
DATES = ["2026-01-20", "2026-03-01"]
# One in each span between the dates above and the sunset of shop's first major.
MOMENTS = [NOW + timedelta(days=days) for days in (0, 15, 40, 60)]
OPERATIONS = {"shop": ["get", "old", "refund"], "web": ["get", "post"], "mail": ["post"]}
WRITES = ("refund", "post")
EXPOSURES = ["private", "untrusted", "outbound"]
DECLARED = {"plan": ["free", "pro"], "addons": {"any_of": ["x"]}, "shop": "text"}
LISTED = {
    "acme": {"plan": "pro", "addons": ["x"], "shop": "a"},
    "globex": {"plan": "pro", "addons": ["x"], "shop": "globex"},
    "initech": {"plan": "free"},
}
AUDIENCES = ["all", "all", {"plan": "pro"}, {"plan": "free"}, {"addons": "x"}, ["acme", "named"]]
OWN_SHOP, CALLER = "{org.labels.shop}", "{caller.id}"
FIXED = [{"shop": OWN_SHOP}, {"shop": OWN_SHOP, "user": CALLER}, {"user": CALLER}, {"shop": "a"}, {"user": "u1"}]
LIMITS = [{"shop": {"const": OWN_SHOP}}, {"amount": {"maximum": 500}}, {"shop": {"const": "b"}}]
APPROVALS = [
    "none",
    {"unless": {"*": {"amount": {"maximum": 500}}}},
    {"unless": {"*": {"amount": {"maximum": 500}}}, "budget": {"*": {"amount": 200}}},
    {"unless": {"*": {}}, "budget": {"*": {"amount": 400}}},
]
# A policy's `arguments`, and whether they match a call by an organisation's name and labels and by a caller.
FORBIDDEN = [
    ({"shop": {"not": {"const": OWN_SHOP}}}, lambda call, org, labels, caller: call["shop"] != labels.get("shop")),
    ({"shop": {"const": "{org.name}"}}, lambda call, org, labels, caller: call["shop"] == org),
    ({"shop": {"const": "a"}}, lambda call, *_: call["shop"] == "a"),
    ({"user": {"not": {"const": CALLER}}}, lambda call, org, labels, caller: call["user"] != caller),
    ({"user": {"const": "root"}}, lambda call, *_: call["user"] == "root"),
    ({"amount": {"minimum": 300}}, lambda call, *_: call["amount"] >= 300),
    ({"amount": {"minimum": 501}}, lambda call, *_: call["amount"] >= 501),
]


def some(chance, share, **fields):
    return {name.rstrip("_"): chance.choice(values) for name, values in fields.items() if chance.random() < share}


def random_tool(chance, slug):
    arguments = {"shop": {"type": "string"}, "user": {"type": "string"}, "amount": {"type": "integer"}}
    operations = [
        operation(name, arguments, arguments, risk_level="WRITE" if name in WRITES else "READ_ONLY")
        | {"exposure": chance.sample(EXPOSURES, chance.choice([0, 1, 1, 2]))}
        for name in OPERATIONS[slug]
    ]
    fixed = some(chance, 0.7, fixed_arguments=[{"*": each} for each in FIXED])
    return tool(slug, risk_level="WRITE", operations=operations, **fixed, **some(chance, 0.2, exposure=[["private"]]))


def terms(chance, slug):
    patterns = [[name] for name in OPERATIONS[slug] if name != "old"]
    constraints = some(chance, 0.2, allowedOps=patterns, deniedOps=patterns, arguments=[{"*": each} for each in LIMITS])
    return {"constraints": constraints} | some(chance, 0.3, expires=DATES) | some(chance, 0.7, approval=APPROVALS)


def calls(chance):
    kind = some(chance, 0.25, tool=list(OPERATIONS), operation=["get", "post", "old"], risk=["WRITE"])
    kind |= some(chance, 0.5, exposure=EXPOSURES) | some(chance, 0.4, approval=["none"])
    return kind | some(chance, 0.35, arguments=[each for each, _ in FORBIDDEN])


def random_policies(chance, agents):
    def callers():
        fields = some(chance, 0.5, orgs=AUDIENCES) | some(chance, 0.2, except_=[["globex"], ["named"]])
        return fields | some(chance, 0.4, agent=agents or ["default"])

    slug = chance.choice(list(OPERATIONS))
    kinds = [
        {"never": callers() | calls(chance)},
        {"never": callers() | {"tool": slug, "arguments": chance.choice(FORBIDDEN)[0]}},
        {"never": callers() | {"approval": "none", "risk": "WRITE", "arguments": chance.choice(FORBIDDEN[-2:])[0]}},
        {"always": callers() | {"tool": slug, "operation": OPERATIONS[slug][0]}},
        *({"never": callers() | {"together": [calls(chance) for _ in range(size)]}} for size in (2, 2, 3)),
    ]
    return [{"name": f"p{number}"} | each for number, each in enumerate(kinds)]


def random_files(chance):
    files = {f"tools/{slug}.yaml": random_tool(chance, slug) for slug in OPERATIONS}
    agents = chance.choice([[], ["one"], ["one", "two"], ["default", "two"]])
    for name in agents:
        slugs = chance.sample(list(OPERATIONS), chance.randint(2, 3))
        patterns = {slug: [chance.choice(["*", "*", "*t", *OPERATIONS[slug]])] for slug in slugs}
        files[f"agents/{name}.yaml"] = {"name": name, "tools": patterns}
    files["registry.yaml"] = {"environments": ["prod"], "labels": DECLARED, "unlisted_orgs": chance.random() < 0.6}
    listed = LISTED | ({} if files["registry.yaml"]["unlisted_orgs"] else {"named": {"plan": "free", "shop": "b"}})
    files["orgs/all.yaml"] = [{"name": name, "labels": labels} for name, labels in listed.items()]
    for slug in OPERATIONS:
        files[f"grants/{slug}.yaml"] = [
            binding(slug, chance.choice(["read", "write", "write"]), to=chance.choice(AUDIENCES)) | terms(chance, slug)
            for _ in range(chance.randint(1, 3))
        ]
        for org in (each for each in ("acme", "named") if chance.random() < 0.15):
            files[f"bindings/{org}/{slug}.yaml"] = binding(slug, chance.choice(["read", "write"])) | terms(chance, slug)
    return files | {"policies/all.yaml": random_policies(chance, agents)}


def selects(selector, name, labels):
    orgs = selector.get("orgs", "all")
    if name in selector.get("except", ()):
        return False
    if isinstance(orgs, dict):
        return all(wanted == labels.get(key) or [wanted] == labels.get(key) for key, wanted in orgs.items())
    return orgs == "all" or name in orgs


class Trial:
    """The tool `shop` has lost `old`, so its first major is deprecated. Other rules' errors stop no policy."""

    def __init__(self, files, folder):
        self.files, ledgers, shop = files, {}, files["tools/shop.yaml"]
        today = shop | {"operations": [each for each in shop["operations"] if each["name"] != "old"]}
        for tree in (files, files | {"tools/shop.yaml": today}):
            snapshot = Snapshot(load_file(path, json.dumps(data).encode()) for path, data in tree.items())
            assert not any(each.problems for each in snapshot.files)
            ledgers = stepped(ledgers, list(OPERATIONS), snapshot, Step(NOW, 30, None, "Test"))
        found = run_rules(CheckedTree.with_ledgers(snapshot, list(OPERATIONS), NOW, ledgers))
        self.violations = [each for each in found if each.rule == "policy-violated"]
        state = RegistryState.of(snapshot, ledgers)
        rows = RowWriter("r").rows("prod", ledgers["prod"], state.directory("prod")) | {"agents": state.agent_rows}
        header = {"format_version": 2, "issued_at": NOW, "expires_at": None}
        publisher, self.now, self.limiter = Publisher(folder), NOW, SummingLimiter()
        publisher.path.write_bytes(envelope(to_jsonable_python(payload() | header | rows)))
        self.registry = publisher.load(clock=lambda: self.now, refresh_every=None, state_dir=None, limiter=self.limiter)
        self.agents = [each.name for each in state.agents] or [None]
        self.listed = {each["name"]: each["labels"] for each in files["orgs/all.yaml"]}
        self.everyone = list(self.listed.items())
        # An organisation could have a shop's name as its own.
        names = ["named", "stranger", *(["a", "b"] if "{org.name}" in str(files["policies/all.yaml"]) else ())]
        for name in names if files["registry.yaml"]["unlisted_orgs"] else ():
            shops = [{}, *({"shop": each} for each in ("a", "b", name))]
            for plan, addons, shop in product(["free", "pro"], [[], ["x"]], shops):
                self.everyone.append((name, {"plan": plan, "addons": addons} | shop))
        self.reachable = cache(self._reachable)

    def ask(self, org, labels, agent, moment, slug, name, major, arguments, caller, *, approved):
        """Each call is the first of its day."""
        self.now = moment
        self.limiter.added.clear()
        options = {"labels": labels, "major": major, "agent": agent, "caller": caller, "approved": approved}
        return self.registry.authorize(org, slug, name, arguments, confirmed=True, **options)

    def _reachable(self, index, agent, moment):
        """The operations and majors for which only the arguments or an expert could be in the way."""
        targets = [(slug, name, None) for slug in OPERATIONS for name in OPERATIONS[slug]]
        targets += [("shop", name, 1) for name in OPERATIONS["shop"]]
        codes = {
            each: self.ask(*self.everyone[index], agent, moment, *each, {}, None, approved=True).code
            for each in targets
        }
        return [each for each in targets if codes[each] in ("INVALID_ARGUMENTS", "ARGUMENTS_NOT_ALLOWED")]

    def is_of_kind(self, kind, slug, name):
        written = self.files[f"tools/{slug}.yaml"]
        exposure = [*written.get("exposure", ()), *written["operations"][OPERATIONS[slug].index(name)]["exposure"]]
        return (
            (kind.get("tool", slug), kind.get("operation", name)) == (slug, name)
            and ("risk" not in kind or name in WRITES)
            and ("exposure" not in kind or kind["exposure"] in exposure)
        )

    def operations(self, kind, index, agent, moment):
        """Those through which the runtime allows a call of some kind."""
        (org, labels), limits = self.everyone[index], kind.get("arguments", {})
        users = [("u1", "u1"), *([("u1", "u2"), ("u1", None), ("root", "root")] if "user" in limits else ())]
        cases = product({"a", "b", org}, users, [300, 501] if "amount" in limits else [1])
        tried = [({"shop": shop, "user": user, "amount": amount}, caller) for shop, (user, caller), amount in cases]
        tried = [(call, caller) for call, caller in tried if matches(kind, call, org, labels, caller)]
        return {
            target[:2]
            for target in self.reachable(index, agent, moment)
            if self.is_of_kind(kind, *target[:2])
            and any(
                self.ask(org, labels, agent, moment, *target, *each, approved="approval" not in kind).allowed
                for each in tried
            )
        }

    def selected(self, selector):
        orgs = [index for index, org in enumerate(self.everyone) if selects(selector, *org)]
        return orgs, [each for each in self.agents if selector.get("agent") in (None, each or "default")]

    def breaches(self, never):
        """Each agent with, for one organisation and moment, the operations for each entry."""
        for index, agent, moment in product(*self.selected(never), MOMENTS):
            parts = []
            for kind in never.get("together", [never]):
                parts.append(self.operations(kind, index, agent, moment))
                if not parts[-1]:
                    break
            else:
                yield agent, parts

    def breaks_promise(self, always):
        """No promise is made to an unlisted organisation whose host leaves out a text."""
        orgs, agents = self.selected(always)
        promised = [each for each in orgs if "shop" in self.everyone[each][1] or self.everyone[each][0] in self.listed]
        return not all(
            any(self.operations(always, index, agent, moment) for agent in agents)
            for index, moment in product(promised, MOMENTS)
        )

    def confirm(self, never, witness):
        org, agent = witness["org"], witness.get("agent")
        labels = witness.get("labels") or self.listed[org]
        assert selects(never, org, labels) and agent in self.selected(never)[1]
        for kind, call in zip(never.get("together", [never]), witness.get("calls", [witness]), strict=True):
            target, made = (call["technical_name"], call["operation"]), (call["arguments"], call.get("caller"))
            who = org, labels, agent, parse_time(witness["at"])
            assert self.ask(*who, *target, call["major"], *made, approved="approval" not in kind).allowed
            values = [call["arguments"][name] for name in kind.get("arguments", ())]
            assert self.is_of_kind(kind, *target) and ("" in values or matches(kind, made[0], org, labels, made[1]))


def matches(kind, *call):
    return all(fits(*call) for limits, fits in FORBIDDEN if limits == kind.get("arguments"))


def smallest(breaches):
    """The size of the smallest set that holds a whole part of each, by trying every set."""
    things = sorted({each for parts in breaches for part in parts for each in part})
    sets = (set(each) for size in range(len(things) + 1) for each in combinations(things, size))
    return len(next(each for each in sets if all(any(part <= each for part in parts) for parts in breaches)))


def check_fix(never, finding, breaches):
    """It ends every breach, and nothing smaller would."""

    def named(pattern):
        words = "".join(re.findall(pattern, finding.fix))
        return {(slug, name) for name, slug in re.findall(r"(\w+) of (\w+)", words)}

    removed, approved = named(r"^take (.*?) away"), named(r"put (.*) behind")
    for parts in breaches:
        gone = (removed | approved if "approval" in kind else removed for kind in never["together"])
        assert any(part <= each for part, each in zip(parts, gone, strict=True))
    assert len(removed | approved) == smallest(breaches)


def test_a_policy_is_reported_exactly_when_the_runtime_breaks_it(tmp_path):
    seen = Counter()
    for seed in range(TRIALS):
        trial = Trial(random_files(random.Random(seed)), tmp_path)
        for written in trial.files["policies/all.yaml"]:
            found = [each for each in trial.violations if each.message.startswith(f"{written['name']} ")]
            never, context = written.get("never"), (seed, written, found)
            kind = "always" if never is None else "together" if "together" in never else "never"
            seen[kind, "broken" if found else "holds"] += 1
            if kind == "always":
                assert bool(found) == trial.breaks_promise(written["always"]), context
            elif kind == "never":
                assert bool(found) == any(trial.breaches(never)), context
            else:
                breaches = list(trial.breaches(never))
                by_agent = {each.witness.get("agent"): each for each in found}
                assert len(by_agent) == len(found) and by_agent.keys() == {agent for agent, _ in breaches}, context
                for agent, finding in by_agent.items():
                    check_fix(never, finding, [parts for each, parts in breaches if each == agent])
            for witness in (each.witness for each in found if never):
                trial.confirm(never, witness)
                seen[kind, "witness, listed" if witness["org"] in trial.listed else "witness, unlisted"] += 1
    print(sorted(seen.items()))
    assert len(seen) == 10, seen


def test_the_smallest_cover_is_as_small_as_trying_every_set_finds():
    for seed in range(200):
        chance = random.Random(seed)
        breaches = [[frozenset(chance.sample(range(8), chance.randint(1, 3))) for _ in range(3)] for _ in range(6)]
        chosen = smallest_cover(breaches)
        assert all(any(part <= chosen for part in parts) for parts in breaches)
        assert len(chosen) == smallest(breaches)
