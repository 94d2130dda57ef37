"""Who can call what. This is the one place that works it out, from a manifest's rows, with no I/O.

The runtime decides by it, `plan` is the difference of two sets of it, and the catalog, `explain`, `access` and policies
read it. Start at `Permissions` in `derive`. The steps, in order:

    rows         index the manifest's rows, and parse each when it is first used
    orgs         which labels hold for an organisation, listed or not
    held_rows    which bindings and grants it holds; `own_values` is what it fills into them
    reach        one of those on one major: whether it is open, closed or not understood
    tool_access  which of them serve an operation, from when until when
    terms        on what terms: one class for each, which judges a `JudgedCall`
    permission   those terms with one organisation's credential and parameters
    agents       which of them each agent has
    refusals     why there is no permission
    differences  how two permissions differ
    segments     every organisation that could exist, in a few groups that fare alike
    stand_ins    for segments of several tools, those of one tool that fare the same with it
    audiences    some of those groups, described by selectors and names

`conditions` judges a call's arguments, with the help of `places` and `unbound`.
`segments` tells organisations apart by `distinctions`, `text_kinds` and `coincidences`.
`endings` says what time alone will take away.
"""

from registry_compiler.model.base import ALWAYS, FOREVER
from registry_compiler.permissions.conditions import Condition
from registry_compiler.permissions.derive import OrgRef, Permissions
from registry_compiler.permissions.orgs import Org
from registry_compiler.permissions.permission import Permission
from registry_compiler.permissions.refusals import Refusal
from registry_compiler.permissions.terms import Terms

__all__ = ["ALWAYS", "FOREVER", "Condition", "Org", "OrgRef", "Permission", "Permissions", "Refusal", "Terms"]
