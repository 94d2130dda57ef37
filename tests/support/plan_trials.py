"""Holding a plan's permissions against what a runtime answers, on random edits."""

import json
import random
from collections import Counter
from itertools import islice, product

from registry_compiler.review.plan.impact.compare import compare
from support.oracle import AskedRuntime, changed_answers
from support.org_sets import includes
from support.random_registries import ADDONS, ENVIRONMENTS, ORGS, PLANS, edits

STRANGER = "newco"


def trial(count, *, modern, seed=1):
    """The counts, and a description of each edit on which the plan and the runtime disagree.

    Without `modern`, the registries have only tools and organisations' own bindings, with no expiry, conditions, agents
    or fixed arguments.
    """
    counts, disagreements = Counter(), []
    for base, head in islice(edits(random.Random(seed), modern=modern, unlisting=modern, guarded=modern), count):
        plan = compare(base.state, head.state, head.now)
        missed, invented, seen, asked = [], [], [], {}
        for environment in ENVIRONMENTS:
            entries = [each for each in plan.permissions if each.environment == environment]
            # Such a line is about names that no parameter's pattern takes, and no question here has one.
            of_odd_values = {
                (agent, each.operation, each.access)
                for each in entries
                for agent in each.agents or [None]
                if each.who.lacking == () and each.change.rule in ("permission-gained", "permission-lost")
            }
            for kind, old, new, org, variants in _questions(base, head, environment):
                happens, told = set(), set()
                for name, labels in variants:
                    inputs = old.inputs(name, labels), new.inputs(name, labels)
                    if inputs not in asked and inputs[0] != inputs[1]:
                        asked[inputs] = changed_answers(old, new, name, labels, head.now)
                    changed, left_open = asked.get(inputs, (set(), set()))
                    its_own = {
                        (agent, each.operation, each.access)
                        for each in entries
                        for agent in each.agents or [None]
                        if (org in each.orgs if labels is None else includes(each.who, org, labels))
                    }
                    missed += [(environment, org, labels, each) for each in changed - its_own]
                    seen += [f"{access} for {kind}" for _, _, access in changed]
                    seen += [f"{access} for an agent" for agent, _, access in changed if agent]
                    happens, told = happens | changed | left_open | of_odd_values, told | its_own
                invented += [(environment, org, variants[0][1], each) for each in told - happens]
        counts.update(["edits", *["edits that change answers"] * bool(seen), *seen])
        counts.update(f"rule {rule}" for rule in {each.change.rule for each in plan.permissions})
        counts.update({"missed": len(missed), "invented": len(invented)})
        if missed or invented:
            before, after = base.registry.files(), head.registry.files()
            files = {
                path: (before.get(path), after.get(path)) for path in before | after if not path.startswith("cred")
            }
            lines = [f"{each.agents} {each.who} {each.sentence(each.operation)}" for each in plan.permissions]
            disagreements.append(json.dumps([missed, invented, lines, str(head.now)]) + f"\n{files}")
    return counts, disagreements


def _questions(base, head, environment):
    """Whom to ask about: a kind, two runtimes, a name, and the names and labels to try for it.

    A plan prints `{org.labels.region}` once, so what it says must happen in some region, and need not in each.
    """
    payloads = [side.payload(environment) for side in (base, head)]
    is_declared = bool(head.registry.plans)
    # "Every organisation" leaves out those that could not exist: with labels that no side takes from a host, or that
    # the head could not list.
    takers = [side.registry for side in (base, head) if side.registry.takes_unlisted]
    declared = sorted({plan for registry in takers or [head.registry] for plan in registry.plans or ()})
    plans = declared if is_declared else [*PLANS[:2], None]
    regions = ["eu", "us"] if is_declared else ["eu", "us", "asia", "mars", None]
    label_sets = [
        [
            {key: value for key, value in (("plan", plan), ("addons", addons), ("region", region)) if value is not None}
            for region in regions
        ]
        for plan, addons in product(plans, ([], ADDONS))
    ]
    future = {}
    if head.registry.modern and not takers:
        future = {f"future{number}": each for number, each in enumerate(each for some in label_sets for each in some)}
        payloads = [_listing(payload, future) for payload in payloads]
    old, new = map(AskedRuntime, payloads)
    for org in (*ORGS, STRANGER):
        if any(side.takes_unlisted and org not in side.listed for side in (old, new)):
            yield from (("unlisted", old, new, org, [(org, each) for each in some]) for some in label_sets)
        else:
            yield "listed", old, new, org, [(org, None)]
    for some in label_sets if future else ():
        yield "future", old, new, STRANGER, [(name, each) for name, each in future.items() if each in some]


def _listing(payload, orgs):
    """A payload that also lists `orgs`, each with every credential."""
    credentials = [row | {"org": org} for org in orgs for row in payload["credentials"] if row["org"] == ORGS[0]]
    listed = [{"name": name, "labels": labels} for name, labels in orgs.items()]
    return payload | {"orgs": payload["orgs"] + listed, "credentials": payload["credentials"] + credentials}
