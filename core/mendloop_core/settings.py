"""Settings: arguments first, then the environment, then the config file, then defaults."""

import os
import re
import tomllib
from enum import StrEnum
from pathlib import Path
from typing import Any

from platformdirs import user_data_path
from pydantic import Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from mendloop_core.blob_url import AWS_CREDENTIALS, checked
from mendloop_core.errors import BadInput, MendloopError
from mendloop_core.parsing import first_problem, keys_of, suggestion
from mendloop_core.redis_url import problem_with
from mendloop_core.values import Dollars, Seconds

JOB_DEFAULTS = frozenset(
    {
        "agent",
        "auto_confirm_fixes",
        "check_timeout",
        "fixer_timeout",
        "job_timeout",
        "max_attempts",
        "max_cost",
        "max_tokens",
    }
)
_MODEL = "claude-sonnet-5-6"


class ProviderName(StrEnum):
    """Who serves the model."""

    ANTHROPIC = "anthropic"
    BEDROCK = "bedrock"
    VERTEX = "vertex"
    FOUNDRY = "foundry"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="MENDLOOP_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    redis_url: SecretStr | None = None
    home: Path = Field(default_factory=lambda: user_data_path("mendloop"))
    blob_url: str | None = None
    blob_patience_seconds: float = Field(default=600, ge=0, le=86_400)
    keep_days: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    notify_url: SecretStr | None = None
    public_url: str | None = None
    provider: ProviderName = ProviderName.ANTHROPIC
    model: str = _MODEL
    lease_seconds: float = Field(default=30, ge=0.5, le=86_400)
    server_token: SecretStr | None = None
    setup_cache_gb: float = Field(default=10, ge=0)

    # For jobs that do not set their own.
    agent: str | None = None
    auto_confirm_fixes: bool | None = None
    max_attempts: int | None = Field(default=None, ge=1, le=5)
    max_tokens: int | None = Field(default=None, ge=1)
    max_cost: Dollars | None = None
    check_timeout: Seconds | None = None
    fixer_timeout: Seconds | None = None
    job_timeout: Seconds | None = None

    @model_validator(mode="before")
    @classmethod
    def _default_model_of_bedrock(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Bedrock refuses a model's bare name, and takes that of an inference profile."""
        if given.get("provider") == ProviderName.BEDROCK:
            return {"model": f"global.anthropic.{_MODEL}", **given}
        return given

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().resolve()

    @field_validator("redis_url")
    @classmethod
    def _names_redis(cls, url: SecretStr | None) -> SecretStr | None:
        if url and (problem := problem_with(url.get_secret_value())):
            raise ValueError(problem)
        return url

    @field_validator("blob_url")
    @classmethod
    def _names_a_place(cls, url: str | None) -> str | None:
        return checked(url) if url else None

    @field_validator("notify_url")
    @classmethod
    def _has_scheme(cls, url: SecretStr | None) -> SecretStr | None:
        if url and "://" not in url.get_secret_value():
            raise ValueError("should be a URL, such as https://example.com/hook")
        return url and SecretStr(url.get_secret_value().strip())

    @field_validator("public_url")
    @classmethod
    def _names_the_server(cls, url: str | None) -> str | None:
        if url and not re.fullmatch(r"https?://[^\s/?#@]{1,200}(/[^\s?#]{0,100})?", url):
            raise ValueError(
                "should be the review page's address, such as https://mendloop.example.com, "
                "with no password, query or token"
            )
        return url and url.rstrip("/")

    @property
    def blob_credentials(self) -> tuple[str, ...]:
        """The variables that open the blob store, which a check must not be given."""
        return AWS_CREDENTIALS if (self.blob_url or "").startswith("s3:") else ()

    @property
    def sweep_seconds(self) -> float:
        return min(0.5, self.lease_seconds / 10)

    @property
    def renewal_seconds(self) -> float:
        """How often a worker looks after its leases."""
        return min(1, self.lease_seconds / 4)

    @property
    def hold_seconds(self) -> float:
        """A lease, less the time that a sweeper takes to notice its end."""
        return self.lease_seconds - self.sweep_seconds

    def folder(self, name: str = "") -> Path:
        """A folder in the home, which is made private, and invisible to git, on first use."""
        try:
            if not self.home.exists() or not any(self.home.iterdir()):
                self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
                (self.home / ".gitignore").write_text("*\n")
            (self.home / name).mkdir(exist_ok=True)
        except OSError as error:
            raise MendloopError(
                f"cannot use {self.home / name}: {error.strerror}. "
                "Set MENDLOOP_HOME to a folder that can be written."
            ) from error
        return self.home / name


def config_path() -> Path:
    return Path(os.environ.get("MENDLOOP_CONFIG") or "mendloop.toml")


def read_config() -> dict[str, Any]:
    """The config file's contents. Only a file that was asked for by name has to exist."""
    path = config_path()
    if not os.environ.get("MENDLOOP_CONFIG") and not path.exists():
        return {}
    try:
        config = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path}: not UTF-8, which TOML requires. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path}: {error}") from None
    known = [*keys_of(Settings), "jobs"]
    for key in config:
        if key not in known:
            raise BadInput(f'{path}: unknown key "{key}".{suggestion(key, known)}')
    return config


def load_settings(**given: Any) -> Settings:
    filed = {
        key: value
        for key, value in read_config().items()
        if key != "jobs" and key not in given and not os.environ.get(f"MENDLOOP_{key.upper()}")
    }
    if isinstance(filed.get("home"), str):
        filed["home"] = config_path().parent / Path(filed["home"]).expanduser()
    try:
        return Settings(**filed, **given)
    except ValidationError as error:
        key, problem = first_problem(error)
    # Raised out here, so that it does not carry pydantic's error, which holds the secret values.
    if key in filed:
        raise BadInput(f'{config_path()}: "{key}" {problem}')
    raise BadInput(f"{key if key in given else f'MENDLOOP_{key.upper()}'} {problem}")
