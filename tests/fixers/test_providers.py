"""The SDK's clients for the clouds, on loopback, with credentials that need no look-up."""

import os
import sys

import pytest

from mendloop import BadInput
from mendloop.doctor import examine
from mendloop_core.secrets import Secrets
from mendloop_core.settings import load_settings
from mendloop_worker.fixers import claude
from mendloop_worker.protocols import GiveUp, Unusable
from tests.support.lights import TO_GREEN, light_job
from tests.support.servers import fails, judges, says

TOKEN = "dummy-Zq7-cloud-token"
QUESTION = [{"role": "user", "content": "Well?"}]
CLOUDS = {
    "bedrock": {"AWS_BEARER_TOKEN_BEDROCK": TOKEN, "AWS_REGION": "eu-west-1"},
    "vertex": {
        "ANTHROPIC_VERTEX_ACCESS_TOKEN": TOKEN,
        "CLOUD_ML_REGION": "global",
        "ANTHROPIC_VERTEX_PROJECT_ID": "shop",
    },
    "foundry": {"ANTHROPIC_FOUNDRY_API_KEY": TOKEN},
}
PATHS = {
    "bedrock": "/model/global.anthropic.claude-sonnet-5-6/invoke",
    "vertex": "/projects/shop/locations/global/publishers/anthropic/models/claude-sonnet-5-6:rawPredict",
    "foundry": "/v1/messages",
}


@pytest.fixture
def use(model, monkeypatch):
    """Choose a provider on a plain install, where no library could look for other credentials."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "GOOGLE_", "CLOUD_"))]:
        monkeypatch.delenv(name)

    def use(provider, variables=None, *, extras=False):
        for module in () if extras else ("boto3", "botocore", "google.auth"):
            monkeypatch.setitem(sys.modules, module, None)
        monkeypatch.setenv("MENDLOOP_PROVIDER", provider)
        monkeypatch.setenv(f"ANTHROPIC_{provider.upper()}_BASE_URL", model.url)
        for name, value in (CLOUDS[provider] if variables is None else variables).items():
            monkeypatch.setenv(name, value)

    return use


def ask():
    return claude.ask(load_settings().model, QUESTION, timeout=20)


@pytest.mark.parametrize("provider", CLOUDS)
def test_a_cloud_serves_the_fixer_and_the_judge(run, repo, model, use, provider):
    use(provider)
    model.script = [TO_GREEN, says(f"Done, with {TOKEN}."), judges()]
    record = run(light_job(repo, judge="model", max_cost=1))
    assert (record.status, record.attempts[0].summary) == ("fixed", "Done, with ***.")
    assert (model.paths, record.usage.cost_usd > 0) == ([PATHS[provider]] * 3, True)
    assert all(
        TOKEN in str(sent) and "loopback-test-key" not in str(sent) for sent in model.headers
    )
    assert [str(request).count("cache_control") for request in model.requests] == [1, 1, 0]


def test_foundry_takes_a_token_of_entra(model, use):
    use("foundry", {"ANTHROPIC_FOUNDRY_AUTH_TOKEN": TOKEN})
    model.script = [says("Yes.")]
    assert (ask().text, model.headers[0]["Authorization"]) == ("Yes.", f"Bearer {TOKEN}")
    assert "loopback-test-key" not in str(model.headers[0])


def test_with_its_extra_bedrock_signs_with_aws_keys(model, use):
    pytest.importorskip("boto3")
    keys = {"AWS_ACCESS_KEY_ID": "DUMMYID", "AWS_SECRET_ACCESS_KEY": TOKEN}
    no_others = {"AWS_EC2_METADATA_DISABLED": "true", "AWS_BEARER_TOKEN_BEDROCK": ""}
    no_files = dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], os.devnull)
    use("bedrock", {**keys, **no_others, **no_files, "AWS_REGION": "eu-west-1"}, extras=True)
    model.script = [says("Yes.")]
    assert ask().text == "Yes."
    assert model.headers[0]["Authorization"].startswith("AWS4-HMAC-SHA256 Credential=DUMMYID/")


@pytest.mark.parametrize(
    ("provider", "variables", "advice"),
    [
        ("bedrock", {}, "pip install 'mendloop[bedrock]'"),
        ("bedrock", {"AWS_BEARER_TOKEN_BEDROCK": TOKEN}, "AWS_REGION is not set"),
        ("vertex", {}, "pip install 'mendloop[vertex]'"),
        ("foundry", {}, "ANTHROPIC_FOUNDRY_API_KEY is not set"),
    ],
)
def test_the_job_and_the_doctor_say_what_is_missing(
    run, repo, model, use, provider, variables, advice
):
    use(provider, variables)
    escalation = run(light_job(repo)).escalation
    assert (escalation.reason, model.requests) == ("no_fixer", [])
    [credentials] = [each for each in examine() if each.name == "credentials"]
    assert advice in escalation.root_cause
    assert (advice in credentials.remedy, provider in credentials.found) == (True, True)


@pytest.mark.parametrize(
    ("provider", "reply", "advice"),
    [
        ("bedrock", (403, {"message": "Not yours."}, {}), "AWS_BEARER_TOKEN_BEDROCK.*: Not yours"),
        ("bedrock", (400, {"message": "The provided model identifier is invalid."}, {}), "profile"),
        ("vertex", (404, [{"error": {"message": "Gone."}}], {}), "CLOUD_ML_REGION.*404: Gone"),
        ("foundry", fails(401), "ANTHROPIC_FOUNDRY_API_KEY"),
    ],
)
def test_a_refusal_gets_the_providers_advice(model, use, provider, reply, advice):
    use(provider)
    model.script = [reply]
    with pytest.raises(GiveUp, match=advice):
        ask()


def test_bedrocks_words_for_a_full_context_are_known(model, use):
    use("bedrock")
    model.script = [(400, {"message": "Input is too long for requested model."}, {})]
    with pytest.raises(Unusable, match="context window"):
        ask()


def test_an_unknown_provider_is_bad_input(monkeypatch):
    monkeypatch.setenv("MENDLOOP_PROVIDER", "aws")
    with pytest.raises(BadInput, match=r"MENDLOOP_PROVIDER.*bedrock"):
        load_settings()


@pytest.mark.parametrize("start", ["ABSK", "bedrock-api-key-", "ya29."])
def test_a_clouds_token_is_masked_by_its_shape(start):
    assert Secrets().mask(f"sent {start}{'aB3' * 20} twice") == "sent *** twice"
