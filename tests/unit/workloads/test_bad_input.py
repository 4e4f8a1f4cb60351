"""Wrong words are refused before any cluster is asked: there is no kubeconfig here."""

import pytest


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("why", "KIND/NAME"),
        ("why deployment", "KIND/NAME"),
        ("why deployment/a/b", "KIND/NAME"),
        ("why deployment/web --all", "--all takes neither"),
        ("why deployment/web -n Shop", "--namespace"),
        ("why deployment/web --request-timeout soon", "--request-timeout"),
        ("drain east --timeout soon", "--timeout"),
        ("get pods deploy/web", "as KIND/NAME"),
        ("get pods,", "as KIND/NAME"),
        ("get pods ..", "cannot be the name"),
        ("get pods -s member", "did you mean 'members'"),
        ("get pods -s karmada -C east", "--clusters needs"),
        ("get pods -C ,", "at least one name"),
        ("get pods web -l a=b", "cannot be combined with a selector"),
        ("get pods,nodes -w", "one kind"),
        ("get pods --output-watch-events", "needs --watch"),
        ("get pods -o go-template=x", "is not one of"),
        ("get pods -o jsonpath", "needs ="),
        ("get pods -o jsonpath={.a", "not closed"),
        ("get pods -o jsonpath={..name}", "is not a path"),
        ("get pods -o custom-columns=NAME", "TITLE:PATH"),
        ("get pods -o json --show-labels", "cannot be combined with -o json"),
        ("logs", "name a Pod"),
        ("logs web -l a=b", "name a Pod"),
        ("logs web main -c side", "container once"),
        ("logs web --since 1h --since-time 2030-01-01T00:00:00Z", "either"),
        ("logs web --since-time 2030-01-01", "time zone"),
        ("logs web --tail -2", "at least -1"),
        ("preview", "-f FILE"),
        ("preview -f nowhere.yaml", "nowhere.yaml"),
        ("preview -f https://example.test/policy.yaml", "downloads no manifests"),
        ("preview -f . -o yaml", "markdown"),
        ("promote deployment web", "with -C"),
        ("promote -C east", "--all or --selector"),
        ("promote deployment -C east", "--all or --selector"),
        ("promote deployment web --all -C east", "cannot be combined"),
        ("promote --all -C east --policy-name mine", "exactly one named object"),
        ("promote --all -C east --with-secrets", "needs --to"),
        ("promote --all -C east,west --cluster-context east", "for one member"),
        ("demote", "--all or --selector"),
        ("demote --all --timeout soon", "--timeout"),
        ("kubeconfig --member east --group dev", "needs --user"),
        ("init --failover on", "manual, automatic"),
    ],
)
def test_it_is_refused(cli, words, said):
    result = cli(*words.split())
    assert (result.code, result.out) == (2, "")
    assert said in result.err


def test_get_starts_without_the_slow_imports(fedctl):
    """Its target against karmadactl has no room for them."""
    result = fedctl("get", "pods", "-s", "members", env={"PYTHONPROFILEIMPORTTIME": "1"}, check=False)
    assert "found no kubeconfig" in result.stderr
    slow = ("urllib3", "fedctl.config.models.section", "jinja2", "cryptography")
    assert [name for name in slow if f" {name}\n" in result.stderr] == ["urllib3"]
