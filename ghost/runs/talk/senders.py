"""What the config says of a channel: its secrets, who is heard, and which of them is the owner."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from ghost.base.config import Config, sender_id
from ghost.base.errors import ConfigError
from ghost.base.text import count
from ghost.runs.findings import Finding


def listed(config: Config, surface: str) -> list[str]:
    channel = config.channels.configured().get(surface)
    return list(dict.fromkeys(map(sender_id, channel.senders))) if channel else []


def everyone(config: Config) -> list[tuple[str, str]]:
    surfaces = config.channels.configured()
    return [(surface, sender) for surface in surfaces for sender in listed(config, surface)]


def is_owner(config: Config, sender: str) -> bool:
    """By id alone, as people choose their own display names."""
    if config.operator:
        return sender in map(sender_id, config.operator)
    return [each for _, each in everyone(config)] == [sender]


def secret(config: Config, surface: str, key: str) -> str:
    """The value of the variable that a setting names."""
    name = getattr(config.channels.configured()[surface], key)
    value = os.environ.get(name, "").strip()
    named = f"The variable that channels.{surface}.{key} names"
    # A setting in lower case may be the secret itself, put there by mistake.
    named += f", {name}," if name.isupper() else ""
    if not value:
        raise ConfigError(f"{named} is not set, or empty.")
    if surface == "telegram" and not re.fullmatch(r"(?a)\d+:[\w-]+", value):
        raise ConfigError(f"{named} holds no bot token. BotFather gives it as 123456:ABC...")
    if key != "verify_token_env" and not re.fullmatch(r"[!#-&(-~]+", value):
        raise ConfigError(f"{named} holds a space, a quote or an accent. Copy the value again.")
    return value


def check_channels(config: Config) -> Iterator[Finding]:
    """Asks no service."""
    for surface, channel in config.channels.configured().items():
        key, senders, found = f"channels.{surface}", listed(config, surface), []
        for setting in (name for name in vars(channel) if name.endswith("_env")):
            try:
                secret(config, surface, setting)
            except ConfigError as error:
                step = "Set it where `ghost serve` runs."
                found.append(Finding("channels", "problem", str(error), step))
        if not senders:
            step = "Send it a message: `ghost serve` then shows the id to list."
            text = f"{key}.senders is empty, so nobody is heard."
            found.append(Finding("channels", "warning", text, step))
        elif not any(is_owner(config, sender) for sender in senders):
            text = f"Nobody in {key}.senders is in `operator`, so all of them are guests."
            step = "Add your own id to `operator`, or your chats there get none of your memory."
            found.append(Finding("channels", "warning", text, step))
        yield from found or [Finding("channels", "ok", f"{key}: {count(len(senders), 'sender')}.")]
