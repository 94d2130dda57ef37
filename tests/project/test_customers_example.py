"""examples/customers says what its README claims, in few lines, and the runtime decides by it."""

import json
import shutil
from collections import Counter
from datetime import UTC, datetime

import pytest

from registry_compiler.runtime import Registry
from support import ROOT, Repo, payload_of

EXAMPLE = ROOT / "examples/customers/registry"
BUILT = "2027-02-15"
FREE, PRO, EXCEPTED, ENTERPRISE = "alder", "avocet", "heron", "basalt"
EMAIL = {"to": "ann@example.com", "subject": "Hello", "text": "Hello"}


def copy_to(repo):
    shutil.copytree(EXAMPLE, repo.registry, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    repo.commit()
    return repo


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    repo = copy_to(Repo(tmp_path_factory.mktemp("customers")))
    repo.build(now=BUILT)
    return repo


def load(repo, day=BUILT):
    now = datetime.fromisoformat(day).replace(tzinfo=UTC)
    keys = [repo.dist / "dev-key.pub"]
    return Registry.load(repo.dist / "prod.manifest.json", keys=keys, environment="prod", clock=lambda: now)


def test_forty_customers_and_twelve_tools_take_under_150_lines(built):
    payload = payload_of(built.dist / "prod.manifest.json")
    assert Counter(org["labels"]["plan"] for org in payload["orgs"]) == {"free": 20, "pro": 14, "enterprise": 6}
    assert len(payload["tools"]) == len({row["toolSlug"] for row in payload["bindings"]}) == 12
    counted = [path for path in EXAMPLE.rglob("*.yaml") if path.parent.name not in ("tools", "credentials")]
    assert sum(len(path.read_bytes().splitlines()) for path in counted) < 150
    assert built.run("check", "--now", BUILT).stdout == "0 errors, 0 warnings\n"


@pytest.mark.parametrize(
    ("org", "tool", "operation", "arguments", "code"),
    [
        (FREE, "docs", "search", {"query": "refunds"}, "ALLOWED"),
        (FREE, "tickets", "create", {"subject": "Help", "text": "Help"}, "OPERATION_NOT_ALLOWED"),
        (PRO, "tickets", "create", {"subject": "Help", "text": "Help"}, "APPROVAL_REQUIRED"),
        (PRO, "crm", "find_contact", {"name": "Ann"}, "TOOL_NOT_ALLOWED"),
        (PRO, "email", "send", EMAIL, "APPROVAL_REQUIRED"),
        (EXCEPTED, "email", "send", EMAIL, "TOOL_NOT_ALLOWED"),
        (PRO, "github", "list_issues", {"owner": "avocet-dev", "repo": "site"}, "ALLOWED"),
        (PRO, "github", "list_issues", {"owner": "basalt-dev", "repo": "site"}, "ARGUMENTS_NOT_ALLOWED"),
        (PRO, "github", "delete_repository", {"owner": "avocet-dev", "repo": "site"}, "OPERATION_NOT_ALLOWED"),
        (ENTERPRISE, "payments", "refund", {"payment_id": "7", "amount": 500}, "ALLOWED"),
        (ENTERPRISE, "payments", "refund", {"payment_id": "7", "amount": 501}, "APPROVAL_REQUIRED"),
    ],
)
def test_a_call_is_decided_as_the_readme_says(built, org, tool, operation, arguments, code):
    assert load(built).authorize(org, tool, operation, arguments, confirmed=True).code == code


def test_each_customer_calls_with_its_own_credential(built):
    decision = load(built).authorize(PRO, "github", "list_commits", {"owner": "avocet-dev", "repo": "site"})
    assert decision.credential.env == "AVOCET_GITHUB_TOKEN"


def test_the_trial_ends_with_no_new_manifest(built):
    def may_read_reports(org, day):
        return load(built, day).authorize(org, "reports", "sales", {"month": "2027-01"}).allowed

    assert [may_read_reports(PRO, day) for day in ("2027-02-28", "2027-03-01")] == [True, False]
    assert may_read_reports(ENTERPRISE, "2027-03-01")


@pytest.mark.parametrize(
    ("file", "old", "new", "policy"),
    [
        ("grants/enterprise.yaml", "maximum: 500", "maximum: 900", "large-refunds-are-approved"),
        ("grants/paid.yaml", "to: *paid\n  except", "to: all\n  except", "free-never-writes"),
        ("grants/everyone.yaml", "to: all, toolSlug: docs", "to: {plan: pro}, toolSlug: docs", "everyone-keeps-search"),
    ],
)
def test_each_policy_refuses_a_change_that_breaks_it(repo, file, old, new, policy):
    copy_to(repo)
    text = (repo.registry / file).read_text()
    assert old in text
    result = repo.write({file: text.replace(old, new)}).run("plan", "--now", BUILT, "--format", "json")
    violations = [each for each in json.loads(result.stdout)["diagnostics"] if each["rule"] == "policy-violated"]
    assert result.exit_code == 1
    assert {each["message"].split()[0] for each in violations} == {policy}
