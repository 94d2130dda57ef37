"""Vectors for what a condition asks beyond JSON Schema: of empty values, nested properties, `..` and `false`."""

from support.publisher import op, tool_row
from support.schema_parts import NUMBER, TEXT, array, mapping, record
from support.vectors.steps import OPEN, call, held, serving

ACME, IN_ACME = {"const": "acme"}, {"pattern": "^/acme/"}
EMPTY = [None, "", [], {}]
FILTER = record(shop=TEXT, kind=TEXT)
CLIMBING = "/acme/../globex"


def scenarios():
    return [empty_values(), nested_properties(), parent_segments(), forbidden()]


def _meeting(name, cases):
    """Each case is a name, the schema of `n`, the condition on it, values that meet that, and values that do not.

    It is tried as a limit and as a waiver of approval.
    """
    conditions = {case: {"n": limit} for case, _, limit, *_ in cases}
    calls = []
    for case, _, limit, meeting, failing in cases:
        for org, refused in (("limited", "ARGUMENTS_NOT_ALLOWED"), ("waived", "APPROVAL_REQUIRED")):
            calls += [call("ALLOWED", org, case, {"n": value}, about=limit) for value in meeting]
            calls += [call(refused, org, case, {"n": value}, about=limit) for value in failing]
    bindings = [
        held("limited", constraints={"arguments": conditions}),
        held("waived", "write", approval={"unless": conditions}),
    ]
    operations = [op(case, input_schema=record(n=schema)) for case, schema, *_ in cases]
    return serving(name, [tool_row(operations=operations)], bindings, *calls)


def _naming(**properties):
    return {"properties": properties}


def empty_values():
    both = {"not": _naming(shop={"const": ""}, kind={"const": "a"})}
    paired = {"dependentRequired": {"kind": ["shop"]}}
    cases = [
        ("given", {}, True, [0, -0.0, False, " ", [""], {"a": None}], EMPTY),
        ("listed", {}, {"enum": EMPTY}, EMPTY, []),
        ("listed-in-a-branch", TEXT, {"anyOf": [{"const": ""}, {"maxLength": 1}]}, ["", "a"], []),
        ("another-listed", {}, {"anyOf": [{"const": []}, {"type": "object"}]}, [[]], [{}]),
        ("negated", TEXT, {"not": {"const": "main"}}, ["a"], [""]),
        ("listed-under-if", TEXT, {"if": {"const": ""}, "else": ACME}, ["acme"], [""]),
        ("listed-deep-under-not", FILTER, both, [{"shop": "a", "kind": "b"}], [{"shop": "", "kind": "b"}]),
        ("items", array(TEXT), {"items": {"maxLength": 4}}, [["acme"]], [[], ["acme", ""]]),
        ("any-items", array(TEXT), {"items": True}, [[""]], [[]]),
        ("first-items", array(), {"prefixItems": [True]}, [["a", ""]], [["", "a"]]),
        ("contains", array(TEXT), {"contains": ACME}, [["acme", "a"]], [["acme", ""]]),
        ("required", FILTER, {"required": ["shop"]}, [{"shop": "a", "kind": ""}], [{"shop": ""}]),
        ("dependent", FILTER, paired, [{"shop": "a", "kind": "a"}], [{"shop": "", "kind": "a"}, {"Kind": "a"}]),
        ("values", mapping(), {"additionalProperties": {}}, [{"a": 1}], [{}, {"a": None}]),
        ("matched", mapping(), {"patternProperties": {"^a": True}}, [{"a": 1, "b": ""}], [{"ab": ""}]),
        ("keys", mapping(), {"propertyNames": {"maxLength": 1}}, [{"a": ""}], [{"": 1}]),
    ]
    return _meeting("nothing meets a condition by being empty", cases)


def nested_properties():
    own, kind, shop = _naming(shop=ACME), _naming(kind={"const": "a"}), {"shop": "acme"}
    full, other = shop | {"kind": "a"}, {"kind": "b"}
    not_globex = {"not": {"anyOf": [record("shop", shop={"const": "globex"}), record("kind", kind={"const": "b"})]}}
    inherited = record(__proto__=TEXT, constructor=TEXT)
    each = _naming(__proto__=True, constructor=True)
    cases = [
        ("present", FILTER, own, [shop], [{}, other]),
        ("twin", FILTER, own, [shop | {"KIND": "a"}], [shop | {"Shop": "globex"}, shop | {"\u017fhop": "globex"}]),
        ("deeper", record(f=FILTER), _naming(f=own), [{"f": shop}], [{"f": other}, {"f": shop | {"SHOP": ""}}]),
        ("items", array(FILTER), {"items": own}, [[shop, full]], [[shop, other], [shop | {"Shop": "globex"}]]),
        ("contains", array(FILTER), {"contains": own}, [[other, shop]], [[other]]),
        ("values", mapping(FILTER), {"additionalProperties": own}, [{"a": shop}], [{"a": other}]),
        ("all-of", FILTER, {"allOf": [own, kind]}, [full], [shop]),
        ("any-of", FILTER, {"anyOf": [own, kind]}, [shop, {"kind": "a"}], [other, {"shop": "globex"}]),
        ("not", FILTER, not_globex, [full], [shop, {"kind": "a"}]),
        ("if", FILTER, {"if": kind | {"required": ["kind"]}, "then": own}, [full, other], [shop, {"kind": "a"}]),
        *(
            (keyword, FILTER, {keyword: {"kind": own}, "type": "object"}, [full, {"shop": "a"}], [other, {"KIND": "a"}])
            for keyword in ("dependentSchemas", "dependencies")
        ),
        ("inherited", inherited, each, [{"__proto__": "a", "constructor": "a"}], [{"constructor": "a"}]),
        ("undeclared", FILTER, _naming(shoop=ACME), [], [{"shoop": "acme", "shop": "globex"}]),
        ("undeclared-in-items", array(FILTER), {"contains": _naming(shoop=ACME)}, [], [[{"shoop": "acme"}]]),
        ("undeclared-under-not", FILTER, {"not": _naming(shoop=ACME)}, [], [{"shoop": "a"}]),
    ]
    return _meeting("a nested property must be declared, present and free of case twins", cases)


def parent_segments():
    def encoded(rounds):
        return "%" + "25" * (rounds - 1) + "61"

    staying = ["a", "..a", "a..", "...", ".", "a/./b", "%2e", "100%", "%ff%2", "%c0%ae%c0%ae", encoded(16)]
    climbing = [
        "..",
        "../b",
        "a\\..\\b",
        "%2e%2E/b",
        "..%2fb",
        "a%5c..",
        "%252e%252e",
        "%ff/%2e.",
        "%%32e.",
        "%6%31",
        *("..%00/b", "..\0b", "..;x/b", "..?x", "..#", ".\t./b", " ../b", ".. /b", "..\n"),
        encoded(17),
    ]
    unevaluated = {"required": ["a"], "unevaluatedProperties": IN_ACME}
    matched = {"allOf": [{"patternProperties": {"^a": True}}, {"additionalProperties": IN_ACME}]}
    by_key = {"patternProperties": {"^/acme/": True}}
    later = {"not": {"prefixItems": [ACME]}, "unevaluatedItems": IN_ACME}
    cases = [
        ("pattern", TEXT, IN_ACME, *([f"/acme/{each}" for each in texts] for texts in (staying, climbing))),
        ("at-the-start", TEXT, {"not": {"pattern": "^/"}}, ["a", ". .", ".. a", "a;.."], ["..", "../a"]),
        ("no-pattern", TEXT, {"maxLength": 20}, [CLIMBING], []),
        ("listed", TEXT, {"anyOf": [IN_ACME, {"const": ".."}]}, [".."], [CLIMBING]),
        ("items", array(TEXT), {"items": IN_ACME}, [["/acme/a"]], [["/acme/a", CLIMBING]]),
        ("keys", mapping(), {"propertyNames": IN_ACME}, [{"/acme/a": 1}], [{CLIMBING: 1}]),
        ("matched-keys", mapping(), by_key, [{"/acme/a": 1, "..": 1}], [{CLIMBING: 1}]),
        ("unevaluated", mapping(TEXT), unevaluated, [{"a": "/acme/a"}], [{"a": CLIMBING}]),
        ("matched-elsewhere", mapping(TEXT), matched, [{"a": "/acme/a"}], [{"a": CLIMBING}]),
        ("unevaluated-items", array(TEXT), later, [["/acme/a"]], [[CLIMBING]]),
    ]
    return _meeting("`..` fails a pattern", cases)


def forbidden():
    ok, unmet = "ALLOWED", "ARGUMENTS_NOT_ALLOWED"
    schemas = {
        "search": record(run_as={}, q=TEXT) | OPEN,
        "default": record(run_as={"default": False}),
        "null-default": record(run_as={"default": None}),
        "nested": record(user=record(id=NUMBER, role=TEXT)),
        "nested-default": record(user=record(id=NUMBER, role=TEXT | {"default": "admin"})),
    }
    no_role = {"user": _naming(role=False)}
    conditions = {"*": {"run_as": False}, "nested": no_role, "nested-default": no_role}
    return serving(
        "`false` forbids an argument",
        [tool_row(operations=[op(name, input_schema=schema) for name, schema in schemas.items()])],
        [held("acme", constraints={"arguments": conditions})],
        call(ok, "acme"),
        call(ok, "acme", arguments={"q": ""}),
        *(call(unmet, "acme", arguments={"run_as": value}) for value in ("root", False, None)),
        call(unmet, "acme", arguments={"RUN_AS": "root"}),
        call(unmet, "acme", "default"),
        call(ok, "acme", "null-default"),
        call(ok, "acme", "nested", {"user": {"id": 1}}),
        *(call(unmet, "acme", "nested", {"user": user}) for user in ({}, {"role": "a"}, {"id": 1, "Role": "a"})),
        call(unmet, "acme", "nested-default", {"user": {"id": 1}}),
    )
