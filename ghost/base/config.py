"""The config file: each setting is declared once here, with its type and default."""

from __future__ import annotations

import dataclasses
import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, available_timezones

from ghost.base.errors import suggest
from ghost.base.typed_toml import BadKey, convert, load

Count = Annotated[int, 1, None]
Dollars = Annotated[float, 0, None]
EMBEDDED = "local"  # the alias of the embedded model, which needs no table
MAX_FALLBACKS = 4
MAX_SENDERS = 100


@dataclass(frozen=True)
class Timing:
    scheduler_tick_seconds: Annotated[float, 0.01, None] = 60


@dataclass(frozen=True)
class Price:
    """In US dollars for a million tokens."""

    input: Dollars
    output: Dollars
    cached: Dollars | None = None  # None: as other input

    def of(self, tokens_in: int, tokens_out: int, cached: int = 0) -> float:
        saved = 0 if self.cached is None else (self.input - self.cached) * cached
        return (self.input * tokens_in - saved + self.output * tokens_out) / 1e6


@dataclass(frozen=True)
class ModelConfig:
    provider: Literal[
        "openai",
        "openai-responses",
        "anthropic",
        "google",
        "openrouter",
        "deepseek",
        "azure",
        "bedrock",
        "mistral",
        "local",
        "python",
    ]
    model: str = ""  # for `local`: a GGUF file or a hub name; empty means the embedded model
    base_url: str = ""  # empty means the provider's own service
    api_key_env: str = ""  # empty means that no key is sent
    context_window: Annotated[int, 1024, None] | None = None  # None: the provider's default
    small: bool | None = None  # None: `local` is, and llama.cpp is asked
    metered: bool | None = None  # None: counts toward daily_tokens unless local or on loopback
    timeout_seconds: Annotated[float, 0.01, None] | None = None  # None: by the kind of server
    fallback: list[str] = field(default_factory=list)  # aliases to try on a provider's fault
    price: Price | None = None  # None: the provider's list price, if that is known


@dataclass(frozen=True)
class Limits:
    parallel_runs: Count = 8
    daily_tokens: Annotated[int, 0, None] = 1_000_000  # 0 allows no metered call
    daily_dollars: Dollars | None = None  # for the same calls, where the price is known
    guest_daily_tokens: Annotated[int, 0, None] = 100_000  # for each guest, apart from those
    log_days: Count = 30  # how long the steps of a finished run are kept
    pool_daily_tokens: Annotated[int, 0, None] = 50_000_000  # for all of a pool's users together
    open_workspaces: Annotated[int, 2, None] = 64  # in a pool, for each process


@dataclass(frozen=True)
class Review:
    all: bool = False
    agents: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Memory:
    judge: str = ""  # the alias of a language model; empty means the local entailment model


@dataclass(frozen=True)
class Search:
    embeddings: bool = True
    embedding_model: str = ""  # the alias of an `openai` model; empty means the local one
    large_model: bool = True  # for a workspace with much that is not in English
    folders: list[str] = field(default_factory=list)  # searched too, and never written to


@dataclass(frozen=True)
class Web:
    allow_hosts: list[str] = field(default_factory=list)  # "host" or "host:port"
    searxng_url: str = ""  # empty means Brave if it has a key, else ddgs
    brave_api_key_env: str = ""  # the name of the variable that holds the key


@dataclass(frozen=True)
class Serve:
    port: Annotated[int, 0, 65535] | None = None  # None: the usual one if it is free; 0: any
    hosts: list[str] = field(default_factory=list)  # names under which a proxy passes the page on


@dataclass(frozen=True)
class Cluster:
    temporal: str  # host:port
    store: str  # s3://bucket/prefix
    endpoint: str = ""  # of the bucket's server; empty means AWS_ENDPOINT_URL
    region: str = ""  # empty means AWS_REGION, else us-east-1
    access_key_env: str = "AWS_ACCESS_KEY_ID"
    secret_key_env: str = "AWS_SECRET_ACCESS_KEY"
    namespace: str = "default"  # Temporal's
    temporal_key_env: str = ""  # holds an API key, which is sent over TLS
    timeout_seconds: Annotated[float, 1, 3600] = 30  # then a silent worker's turn goes to another
    cached_users: Count = 1000  # on each process's disk


@dataclass(frozen=True)
class HttpService:
    """In `headers` and `query`, as in an MCP server's, ${NAME} stands for that variable."""

    url: str  # `http_request` may reach the addresses that start so
    methods: list[Literal["get", "head", "post", "put", "patch", "delete"]] | None = None  # all
    headers: dict[str, str] = field(default_factory=dict)
    query: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class McpServer:
    command: Annotated[list[str], "words"] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)  # for `command`
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict)  # for `url`
    read_only: list[str] = field(default_factory=list)  # tools that do not say so themselves


@dataclass(frozen=True)
class Shell:
    host: bool = False  # real programs under bubblewrap, not the built-in interpreter


@dataclass(frozen=True)
class Coding:
    personal_context: bool = False  # give personal memory to coding conversations too


@dataclass(frozen=True)
class Scoring:
    app: bool = True
    telegram: bool = True
    whatsapp: bool = True


@dataclass(frozen=True)
class Reflection:
    hour: Annotated[int, 0, 23] = 3
    quiet_hours: Literal[1, 2, 3, 6, 12, 24, 48] = 12
    scoring: Scoring = field(default_factory=Scoring)


@dataclass(frozen=True)
class Telegram:
    token_env: str  # as each *_env: the name of the variable that holds the secret
    senders: list[str] = field(default_factory=list)  # user ids; nobody else is heard
    base_url: str = "https://api.telegram.org"


@dataclass(frozen=True)
class WhatsApp:
    phone_number_id: str
    token_env: str
    app_secret_env: str
    verify_token_env: str
    senders: list[str] = field(default_factory=list)  # phone numbers or business-scoped user ids
    port: Annotated[int, 1, 65535] = 8471  # of the webhook, on loopback
    base_url: str = "https://graph.facebook.com/v25.0"


@dataclass(frozen=True)
class Channels:
    telegram: Telegram | None = None
    whatsapp: WhatsApp | None = None

    def configured(self) -> dict[str, Telegram | WhatsApp]:
        return {surface: table for surface, table in vars(self).items() if table}


def sender_id(typed: str) -> str:
    """An id as the services give it, from a phone number as people write or paste it."""
    bare = re.sub(r"\(0\)|[\s().+\u2010-\u2015\u200e\u200f\u202a-\u202e-]", "", typed)
    if not bare.isdecimal() or typed.startswith("-"):  # that is a group on Telegram
        return typed.strip()
    return "".join(str(int(digit)) for digit in bare).removeprefix("00")


@dataclass(frozen=True)
class Config:
    workspace: str = "~/ghost"
    timezone: str = ""  # empty means the system's
    operator: list[str] = field(default_factory=list)
    timing: Timing = field(default_factory=Timing)
    models: dict[str, ModelConfig] = field(default_factory=dict)
    limits: Limits = field(default_factory=Limits)
    review: Review = field(default_factory=Review)
    memory: Memory = field(default_factory=Memory)
    search: Search = field(default_factory=Search)
    web: Web = field(default_factory=Web)
    serve: Serve = field(default_factory=Serve)
    cluster: Cluster | None = None
    http: dict[str, HttpService] = field(default_factory=dict)
    mcp: dict[str, McpServer] = field(default_factory=dict)
    shell: Shell = field(default_factory=Shell)
    coding: Coding = field(default_factory=Coding)
    reflection: Reflection = field(default_factory=Reflection)
    channels: Channels = field(default_factory=Channels)
    # Not keys of their own in the file: `models.default`, and where the file is.
    default_model: str = field(default=EMBEDDED, metadata={"derived": True})
    path: Path | None = field(default=None, metadata={"derived": True})

    @cached_property
    def zone(self) -> ZoneInfo:
        if self.timezone:
            return ZoneInfo(self.timezone)
        import tzlocal

        return tzlocal.get_localzone()


def default_path() -> Path:
    home = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    return Path(home) / "ghost" / "config.toml"


def load_config(path: str | os.PathLike[str] | None = None) -> Config:
    """Read `path`, else GHOST_CONFIG, else the default file. Only the last may be missing."""
    named = path or os.environ.get("GHOST_CONFIG")
    file = Path(named).expanduser().absolute() if named else default_path()
    if not named and not os.path.lexists(file):  # a dead link is not the same as no config
        return Config()
    return load(file, lambda table: _build(table, file))


def _folder(name: str, key: str = "workspace") -> Path:
    if not name.strip():
        raise BadKey(key, "is empty. Name a folder, or remove the line.")
    if name.startswith("$"):
        raise BadKey(key, "cannot use a variable. Write ~ for your home folder.")
    try:
        return Path(name).expanduser()
    except RuntimeError:
        raise BadKey(key, f"names no user's home. Did you mean '~/{name[1:]}'?") from None


def _build(table: dict[str, Any], file: Path) -> Config:
    models = table.get("models")
    default = models.pop("default", EMBEDDED) if isinstance(models, dict) else EMBEDDED
    config: Config = convert(table, Config, "")
    _check_models(config, convert(default, str, "models.default"))
    _check_web(config)
    if config.cluster:
        _check_cluster(config.cluster)
    _check_services(config)
    for surface, channel in config.channels.configured().items():
        _check_channel(f"channels.{surface}", channel)
    # A relative workspace lies beside the file, wherever the command is typed.
    workspace = file.parent / _folder(config.workspace)
    folders = [str(file.parent / _folder(name, "search.folders")) for name in config.search.folders]
    return dataclasses.replace(
        config,
        search=dataclasses.replace(config.search, folders=folders),
        # That name stands for the local judge, and not for the embedded language model.
        memory=Memory() if config.memory.judge == EMBEDDED else config.memory,
        workspace=str(workspace),
        timezone=config.timezone and _zone_name(config.timezone),
        default_model=default,
        path=file,
    )


def _check_models(config: Config, default: str) -> None:
    aliases = {EMBEDDED, *config.models}
    if default not in aliases:
        raise BadKey("models.default", f"names no model. {suggest(default, aliases)}")
    if config.memory.judge and config.memory.judge not in aliases:
        raise BadKey("memory.judge", f"names no model. {suggest(config.memory.judge, aliases)}")
    for alias, model in config.models.items():
        key = f"models.{alias}.fallback"
        for other in model.fallback:
            if other not in aliases:
                raise BadKey(key, f"names no model '{other}'. {suggest(other, aliases)}")
        if (
            len({alias, *model.fallback}) <= len(model.fallback)
            or len(model.fallback) > MAX_FALLBACKS
        ):
            raise BadKey(key, f"takes up to {MAX_FALLBACKS} other models, each named once.")
        if model.provider not in ("local", "python") and not model.model:
            raise BadKey(f"models.{alias}", 'needs a model name, such as model = "qwen3:8b".')
        if model.provider in ("azure", "bedrock") and not model.base_url:
            raise BadKey(f"models.{alias}", "needs a base_url: the address of your own endpoint.")
        if model.base_url and not re.match(r"https?://[^/\s]", model.base_url, re.IGNORECASE):
            raise BadKey(f"models.{alias}.base_url", "must start with http:// or https://.")
    if alias := config.search.embedding_model:
        servers = [name for name, model in config.models.items() if model.provider == "openai"]
        if alias not in servers:
            problem = 'must name a [models.NAME] table with provider = "openai".'
            raise BadKey("search.embedding_model", f"{problem} {suggest(alias, servers)}")


def _check_web(config: Config) -> None:
    if config.web.searxng_url and not re.match(
        r"(?i)https?://[^/\s@]+(/|$)", config.web.searxng_url
    ):
        raise BadKey("web.searxng_url", "must start with http:// or https:// and hold no login.")
    if not re.fullmatch(r"(?a)\w*", name := config.web.brave_api_key_env) or name.startswith("BSA"):
        raise BadKey("web.brave_api_key_env", "must name an environment variable, not hold a key.")
    if not all(re.fullmatch(r"(?a)[\w.-]+", host) for host in config.serve.hosts):
        raise BadKey("serve.hosts", 'takes bare names, such as "ghost.example.net".')


def _check_cluster(cluster: Cluster) -> None:
    forms = {
        "temporal": (r"[\w.\[\]:-]+:\d{1,5}", 'a host and a port, such as "127.0.0.1:7233"'),
        "store": (r"s3://[\w.-]+(/[\w-][\w.-]*)*/?", 'an address such as "s3://bucket/prefix"'),
        "endpoint": (r"(https?://[^\s@]+)?", "an address that starts with http:// or https://"),
    }
    for key, (form, words) in forms.items():
        if not re.fullmatch(form, getattr(cluster, key), re.ASCII):
            raise BadKey(f"cluster.{key}", f"must be {words}.")


def _check_services(config: Config) -> None:
    urls = {f"http.{name}": service.url for name, service in config.http.items()}
    for name, server in config.mcp.items():
        if not re.fullmatch(r"(?a)[\w-]{1,24}", name):
            raise BadKey(f"mcp.{name}", "must be named with up to 24 letters, digits, _ and -.")
        if bool(server.command) == bool(server.url):
            raise BadKey(f"mcp.{name}", "needs either 'command' or 'url'.")
        urls |= {f"mcp.{name}": server.url} if server.url else {}
    for key, url in urls.items():
        if not re.fullmatch(r"(?i)https?://[^/\s@?#]+(/[^\s#]*)?", url):
            raise BadKey(f"{key}.url", "must start with http:// or https:// and hold no login.")


def _check_channel(key: str, channel: Telegram | WhatsApp) -> None:
    for name, value in vars(channel).items():
        if name.endswith("_env") and not value:
            raise BadKey(f"{key}.{name}", "is empty. Name an environment variable.")
        # Meta's app secrets are 32 hex digits, and its tokens are far longer than a name.
        if name.endswith("_env") and not re.fullmatch(r"(?a)(?![0-9a-f]{32})\w{1,64}", value):
            raise BadKey(f"{key}.{name}", "must name an environment variable, not hold a secret.")
    local = r"http://(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?"
    if not re.fullmatch(
        rf"(?ai)(https://[\w.-]+(:\d{{1,5}})?|{local})(/[\w./-]*)?", channel.base_url
    ):
        raise BadKey(f"{key}.base_url", "must be an https:// address, or http:// on loopback.")
    form, words = r"[1-9]\d{0,19}", "user ids, which are numbers. Write to the bot to learn yours."
    if isinstance(channel, WhatsApp):
        form, words = r"[1-9]\d{6,14}|[A-Z]{2}\.\w+", "phone numbers with their country code."
        if not re.fullmatch(r"(?a)\d+", channel.phone_number_id):
            raise BadKey(f"{key}.phone_number_id", "is Meta's id for the number: digits only.")
    if len(channel.senders) > MAX_SENDERS:
        raise BadKey(f"{key}.senders", f"takes up to {MAX_SENDERS} people.")
    for sender in channel.senders:
        if not re.fullmatch(form, sender_id(sender), re.ASCII):
            raise BadKey(f"{key}.senders", f"holds '{sender[:24]}', but takes {words}")


def _zone_name(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        for known in available_timezones():
            if known.lower() == name.lower().replace(" ", "_"):
                return known
        raise BadKey("timezone", f"is '{name}': use a name such as Europe/Lisbon.") from None
