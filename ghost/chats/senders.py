"""What the config says of a channel: its secrets, who is heard, and which of them is the owner."""

from __future__ import annotations

import os
import re

from ghost.base.config import Config, sender_id
from ghost.base.errors import ConfigError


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
