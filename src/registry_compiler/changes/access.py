"""Changes to bindings, credentials, release keys and settings. They make no version, but they move access."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import get_args

from registry_compiler.changes.change import Access, Change
from registry_compiler.changes.guardrails import ordered_changes
from registry_compiler.diagnostics import RULES, listing
from registry_compiler.model.binding import Binding, Credential
from registry_compiler.model.settings import Level, Settings

_LEVELS: tuple[str, ...] = get_args(Level)


def _change(rule: str, message: str, access: Access | None = None) -> Change:
    return Change(rule, "none", message, access=access)


def binding_changes(old: Binding | None, new: Binding | None) -> Iterator[Change]:
    if old is None or new is None:
        if new:
            yield _change("binding-added", _grant(new), "widened")
        elif old:
            yield _change("binding-removed", f"loses {old.accessClass} access", "narrowed")
        return
    yield from (
        replace(c, bump="none") for c in ordered_changes("constraint-changed", old.constraints, new.constraints)
    )
    if old.approval != new.approval:
        waits = new.approval == "expert"
        message = f"writes {'now' if waits else 'no longer'} wait for an expert's approval"
        yield _change("approval-changed", message, "narrowed" if waits else "widened")
    if new.credentialRef and old.credentialRef != new.credentialRef:
        yield _change("credential-changed", f"now uses the credential {new.credentialRef}", "widened")
    elif old.credentialRef != new.credentialRef:
        yield _change("credential-changed", "now uses the tool's own credential, if it has one", "widened")
    for name in sorted(old.parameters.keys() | new.parameters.keys()):
        if old.parameters.get(name) != new.parameters.get(name):
            yield _change("parameter-changed", f"the parameter {name} has another value", "widened")
    if old.kind != new.kind:
        yield _change("kind-changed", f"kind changed from {old.kind} to {new.kind}")
    if old.major != new.major:
        yield _change("pin-changed", "follows the newest major" if new.major is None else f"pins major {new.major}")


def _grant(binding: Binding) -> str:
    allowed, rate = binding.constraints.allowedOps, binding.constraints.rateLimitPerHour
    every = "every reading operation" if binding.accessClass == "read" else "every operation"
    terms = [
        f"gains {binding.accessClass} access to {every if allowed is None else listing(allowed, 20) or 'nothing'}",
        f"{rate} calls an hour" if rate else "no rate limit",
        "no approval" if binding.accessClass == "write" and binding.approval == "none" else "",
    ]
    return "; ".join(filter(None, terms))


def credential_changes(old: Mapping[str, Credential], new: Mapping[str, Credential]) -> Iterator[Change]:
    for id in sorted(old.keys() | new.keys()):
        if id not in new:
            yield _change("credential-removed", f"the {old[id].integrationType} credential is gone", "narrowed")
        elif old.get(id) != (credential := new[id]):
            nango = credential.nango and f"the Nango connection {credential.nango.connectionId}"
            file = credential.file and f"the file {credential.file}"
            source = credential.env or file or nango or "the host application"
            rule, verb = ("credential-changed", "now comes") if id in old else ("credential-added", "is new, and comes")
            yield _change(rule, f"the {credential.integrationType} credential {verb} from {source}", "widened")


def key_changes(old: Mapping[str, bytes], new: Mapping[str, bytes]) -> Iterator[Change]:
    for path, key in new.items():
        if key not in old.values():
            yield _change("key-added", f"the key in {path} may now sign releases", "widened")
    for path, key in old.items():
        if key not in new.values():
            yield _change("key-removed", f"the key that was in {path} may no longer sign releases", "narrowed")


def level_of(rule: str, settings: Settings) -> str:
    return settings.rules.get(rule, RULES[rule].severity) if RULES[rule].policy else RULES[rule].severity


def stricter_level(*levels: str) -> str:
    return max(levels, key=_LEVELS.index)


def settings_changes(old: Settings, new: Settings) -> Iterator[Change]:
    for rule in sorted((old.rules.keys() | new.rules.keys()) & RULES.keys()):
        if (before := level_of(rule, old)) != (after := level_of(rule, new)):
            if stricter_level(before, after) == before:
                yield _change("rule-lowered", f"the rule {rule} is lowered from {before} to {after}", "widened")
            else:
                yield _change("rule-raised", f"the rule {rule} is raised from {before} to {after}", "narrowed")
    for name in sorted(set(old.environments) ^ set(new.environments)):
        if name in new.environments:
            yield _change("environment-added", f"the environment {name} is new")
        else:
            yield _change("environment-removed", f"the environment {name} is removed, and all in it stops", "narrowed")
    if old.manifest_valid_days != new.manifest_valid_days:
        was, now = (f"{days} days" if days else "ever" for days in (old.manifest_valid_days, new.manifest_valid_days))
        longer = (new.manifest_valid_days or 10**9) > (old.manifest_valid_days or 10**9)
        message = f"a manifest is obeyed for {now} instead of {was}"
        yield _change("setting-changed", message, "widened" if longer else "narrowed")
    if old.deprecation_window_days != new.deprecation_window_days:
        days = f"{new.deprecation_window_days} days instead of {old.deprecation_window_days}"
        yield _change("setting-changed", f"a window that starts from now on lasts {days}")
    if old.name != new.name:
        message = f"the registry is renamed to {new.name}: ids change, and runtimes that expect {old.name} refuse it"
        yield _change("registry-renamed", message, "narrowed")
