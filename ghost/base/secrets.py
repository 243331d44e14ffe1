"""Masking credentials, before text is stored, indexed, logged or sent to a model.

A secret is known by its own shape (a vendor's prefix) or by the words around it. Each pattern
starts at a literal or at the start of a word, and bounds or never retraces what it repeats, so
time is linear. Patterns stay strings until a text holds their cue, which keeps the import quick.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

MARKER = "[secret]"

# Prefix, and the least length of what follows it.
_VENDORS = {
    r"sk-": 20,  # OpenAI, Anthropic, OpenRouter, DeepSeek
    r"[sr]k_(?:live_|test_)?|whsec_": 16,  # Stripe, ElevenLabs
    r"gh[pousr]_|github_pat_|gl(?:pat|rt|dt)-": 20,
    r"xox[abeprs]-|xapp-": 10,  # Slack
    r"AKIA|ASIA": 16,  # AWS
    r"AIza|GOCSPX-|ya29\.": 24,  # Google
    r"hf_|gsk_|r8_|xai-|pplx-|tvly-|nvapi-|pcsk_|lsv2_": 24,  # model and search services
    r"npm_|pypi-|dckr_pat_|do[opr]_v1_|shp(?:at|ss|ca)_|sbp_|sb_secret_|hvs\.|tskey-": 24,
    r"lin_api_|ntn_|secret_|figd_|sntry[su]_|glsa_|dapi|ATATT|PMAK-|AGE-SECRET-KEY-": 30,
    r"SG\.[\w-]{16,32}\.": 30,  # SendGrid
}
# A key may follow an escape, as in a pasted JSON string or a URL, with no gap.
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%3D)|(?<=%20))"
_VENDOR_KEY = "(?a){}(?:{})(?P<value>[\\w-]++)".format(
    _WORD_START,
    "|".join(rf"(?:{prefix})(?=[\w-]{{{size}}})" for prefix, size in _VENDORS.items()),
)
_KEY_BLOCK = (
    r"-----BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:[^-]|-(?!----))*+-----END [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----"
    r"|(?:(?:\s|\\[nr])*+[A-Za-z0-9+/=]{16,}+)++)"  # pasted without its end
)

_PASSWORD = (
    r"pass(?:word|wd|phrase|code|wort)|senha|contraseña|mot de passe"
    r"|(?<![a-z])(?:pwd|pass(?=[=\"']|: ?[\"']))|(?<=_)pass"  # not a boarding pass
)
_TOKEN = r"secret|token|(?:api|access|secret|private|account|auth|signing|encryption)[ _-]?key"
# The look-ahead at first letters spares most characters the list of names.
_NAME = rf"(?=[pscmtae_])(?:(?P<password>{_PASSWORD})|{_TOKEN}|(?-i:_KEY)(?:_BASE)?)"
_BARE = r"""[^\s"'`\\]"""
_VALUE = (
    r"""(?:(?P<quote>\\?["'`]|[“‘])(?P<quoted>[^\n]{0,1024}?)(?:(?<!\\)(?P=quote)|[”’])"""
    rf"""|["']?(?P<value>(?![=>]){_BARE}{{1,256}}+))"""
)
_ASSIGNMENT = (
    rf"""(?i){_NAME}(?:\\?["']|\*\*)?(?P<sign>[ \t]*+(?::=|=>|:\*\*|[:=])[ \t]*+){_VALUE}"""
)
_OPTION = rf"(?i)--[a-z-]{{0,20}}?{_NAME}(?P<sign> ){_VALUE}"
_SENTENCE = (
    rf"(?i){_NAME}(?: (?:for|to|on|of|at)(?: [^\s,]{{1,40}}){{1,4}}?)?"
    rf"(?P<sign> (?:is|was|to|é|es|ist|est)(?: now| still)?:? ++){_VALUE}"
)

_PLACEHOLDER = (
    r"(?i)\[secret\]|[$%]\(|\$\{|(?-i:\$[A-Z_]{2,}[A-Z_0-9]*$|\$[a-z_]+$)|%\w+%?$|\{|<.*>|<[\w-]+$"
    r"|[\W_]+$|x{3,}$|.*\.\.\.$|(?:your|my)[ _-].*(?:key|token|secret|password|here)$"
    r"|(?:true|false|none|null|nil|undefined|str|string|bytes|text|number|int|bool|boolean|any"
    r"|required|optional|redacted|pass|password|token|secret)$"
)
# A call, an index, a dotted name, a path or an address.
_CODE = r"(?i)[(\[!]*[a-z_][\w.?]*(?:[(\[<].*)|[a-z_]+(?:\??\.[a-z_]\w*)+!?$|[~.]*/[\w.-]+/|\w+://"
# Words that say something about a password: "my password is wrong", "... is in the drawer".
_PROSE = (
    r"(?i)(?:\w{2,}(?:ed|ing|ly|ble|ful|less)|an?|the|my|your|his|her|its|our|their|this|that|it"
    r"|in|on|at|to|of|for|with|by|from|as|and|or|but|is|be|if|not|no|too|so|very|also|just|only"
    r"|now|still|never|always|what|here|there|same|wrong|(?:in)?correct|(?:in)?valid|weak|strong"
    r"|long(?:er)?|short(?:er)?|empty|blank|set|reset|sent|kept|lost|gone|known|unknown|hidden"
    r"|shown|stolen|forgotten|written|broken|safe|(?:in)?secure|fine|good|bad|ok|okay|right|old"
    r"|new|easy|hard|simple|complex|different|private|public|unique|random|important|necessary"
    r"|mandatory|present|ready|sensitive|case-sensitive|below|above|something|one|get|use|log"
    r"|login|access|continue|unlock|work|me|you|them|him|us|default|enough|up|out|value|input|pw)$"
)


def mask(text: str) -> str:
    """`text` with each credential replaced by `[secret]`. Masking twice changes nothing."""
    if len(text) < 16 and text.isidentifier() and text.islower():
        return text  # most of a log's strings are keys such as "role", and no rule fits one
    # A marker can end a word, and so lay bare a secret that was glued to the one before.
    while (masked := _mask_once(text)) != text:
        text = masked
    return text


def settled(text: str) -> int:
    """How much of a text that is still growing can be masked by itself, whatever comes next."""
    # The last word may become a key. Scripts without spaces are safe up to their first ASCII.
    word = len(text) - len(text.rsplit(None, 1)[-1]) if text[-1:].strip() else len(text)
    ascii_part = re.compile(r"[!-~]").search(text, word)
    cut = ascii_part.start() if ascii_part else len(text)
    # What follows a cue may be a secret until its line ends, or in a key block until that ends.
    cues = "|".join([*_NAME_CUES, "curl", "bearer"])
    reach = (
        r"(?s:-----BEGIN.*?(?:-----END|\Z))|authorization\W{0,8}"  # these two go on past a line end
    )
    for match in re.finditer(rf"(?i)(?:{reach}|{cues})(?:{reach}|.)*+", text):
        if match.end() >= cut:
            start = match.start()
            while start and not text[start - 1].isspace():
                start -= 1
            cut = min(cut, start)
            break
    # Some names start a word or two before their cue.
    lead = re.search(rf"(?i)(?<!\S)\S*(?:{_LEADS})\s*\Z", text[:cut])
    return lead.start() if lead else cut


def mask_all(value: Any) -> Any:
    """A copy of a JSON value with all its text masked, also where a key names a secret."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, list | tuple):
        return [mask_all(item) for item in value]
    if isinstance(value, dict):
        return {
            mask_all(key): MARKER if _names_secret(key, item) else mask_all(item)
            for key, item in value.items()
        }
    return value


def _names_secret(key: object, value: object) -> bool:
    if not (isinstance(key, str) and isinstance(value, str)):
        return False
    name = re.search(rf"(?i){_NAME}$", key)
    return bool(name and _is_literal(value, bool(name["password"])))


def _mask_once(text: str) -> str:
    lowered = text.lower()
    for cues, pattern, replace in _RULES:
        if any(cue in lowered for cue in cues):
            text = re.sub(pattern, replace, text)
    if any(cue in lowered for cue in _NAME_CUES) and re.search(f"(?i){_NAME}", text):
        for pattern in (_ASSIGNMENT, _OPTION, _SENTENCE):
            text = _mask_named(pattern, text)
    return text


def _mask_named(pattern: str, text: str) -> str:
    """Mask the values that follow a secret's name: in an assignment, an option or a sentence."""
    search = re.compile(pattern).search
    kept: list[str] = []
    done = position = 0
    while match := search(text, position):
        # The search goes on inside a value that stays, as in `token=next&password=...`.
        position = match.start("quoted" if match["quote"] else "value")
        if size := _secret_size(match):
            kept += text[done:position], MARKER
            done = position = position + size
            # The pattern reads only the start of a long value.
            if done == match.end() and (rest := re.compile(f"{_BARE}+").match(text, done)):
                done = position = rest.end()
    return "".join(kept) + text[done:]


def _is_random(value: str) -> bool:
    """Tells a generated string from words joined by dashes or written in camel case."""
    return any(
        (len(part) >= 8 and re.search(r"\d", part) and not part.isdigit())
        or (len(part) >= 16 and sum(map(str.isupper, part)) * 4 >= len(part))
        for part in re.findall(r"[A-Za-z0-9]+", value)
    )


def _is_literal(value: str, password: bool) -> bool:
    """Whether a value that is surely data, not code, is a secret under such a name."""
    if not value or re.match(_PLACEHOLDER, value[:256]):
        return False
    if re.fullmatch(r"(?:/[a-z][\w.-]*)+/?|/(?:Users|Volumes)(?:/[\w.-]+)+", value):
        return False  # PWD=/home/ines, and other names that hold a path
    if password:  # but not a label, such as "Enter your password"
        return not (" " in value and re.search(rf"(?i){_PASSWORD}", value))
    mixed = len(value) >= 8 and re.search(r"\d", value) and re.search(r"[A-Za-z]", value)
    return " " not in value and (bool(mixed) or _is_random(value))


def _hide(match: re.Match[str]) -> str:
    start, end = match.span("value")
    return match.string[match.start() : start] + MARKER + match.string[end : match.end()]


def _whole(match: re.Match[str]) -> str:
    return MARKER


def _vendor_key(match: re.Match[str]) -> str:
    value = match["value"]
    mixed = re.search(r"\d", value) and re.search(r"[A-Z]", value)
    one_run = re.search(r"[A-Za-z0-9]{20}|\d{10}", value) and match[0].startswith(_SURE_PREFIXES)
    return MARKER if mixed or one_run or _is_random(value) else match[0]


def _unless_placeholder(match: re.Match[str]) -> str:
    return _hide(match) if _is_literal(match["value"], True) else match[0]


def _if_token(match: re.Match[str]) -> str:
    return _hide(match) if _is_literal(match["value"], False) else match[0]


def _secret_size(match: re.Match[str]) -> int:
    password = bool(match["password"])
    name = match.string[match.start() : match.start("sign")]
    # PASSWORD=word can only be data. SORT_KEY=word is data too, but no secret.
    shell = match["sign"] == "=" and name.isupper() and name != "_KEY"
    if match["quote"]:
        return len(match["quoted"]) if _is_literal(match["quoted"], password or shell) else 0
    return _bare_size(match, password, shell)


def _bare_size(match: re.Match[str], password: bool, shell: bool) -> int:
    """How much of an unquoted value is a secret; 0 if it is code or prose."""
    value = match["value"]
    if next_field := re.search(r"[&;,][A-Za-z_]{1,40}=", value):
        value = value[: next_field.start()]
    if value.startswith(MARKER) or re.match(_PLACEHOLDER, value[:256]):
        return 0
    value = value.rstrip(".,;:)]}?。")
    code = re.match(_CODE, value[:256]) and not (shell and re.search(r"\d", value))
    if code or len(value) < 3 or not _is_literal(value, password or shell):
        return 0
    if not password:
        return 0 if value.isdigit() and len(value) < 8 else len(value)
    if shell:
        return len(value)
    if not re.fullmatch(r"[^\W\d]+(?:[-/][^\W\d]+)*!?", value):
        counted = re.match(r" (?:char|digit|letter|byte|bit|day|month|year)", _after(match, value))
        return 0 if counted else len(value)
    return _word_size(match, value)


def _after(match: re.Match[str], value: str) -> str:
    end = match.start("value") + len(value)
    return match.string[end : end + 120]


def _word_size(match: re.Match[str], word: str) -> int:
    """A password of letters alone looks like a variable or prose, so what follows it decides."""
    sign, after = match["sign"].strip(), _after(match, word)
    if re.search(rf"(?i){_PASSWORD}", word) or match["password"].lower() == "pass":
        return 0
    if not sign.strip(":=>*"):
        variable = "_" in word or re.match(r"[,)]|;(?!\w)| *\}", after)
        if variable or re.match(_PROSE, word):
            return 0
        return len(word) if match["sign"] in ("=", " ") or not re.match(r" +\S", after) else 0
    clause = re.split(r"[.,;:!?)\n]| (?:and|but|so|if|for|on|now|by|please|btw|-|—) ", f"{after} ")[
        0
    ].rstrip()
    words = [word, *clause.split()]
    prose = [each for each in words if re.match(_PROSE, each)]
    if len(words) == 1:
        return 0 if prose else len(word)
    phrase = len(words) >= 4 and prose in ([], ["correct"]) and sign != "to"
    return len(word) + len(clause) if phrase else 0


_SURE_PREFIXES = ("sk-", "sk_live", "sk_test", "gh", "gl", "xox", "AIza", "hf_")
_LEADS = r"mot(?: de)?|api|access|private|account|auth|signing|encryption"
_NAME_CUES = ("pass", "pwd", "senha", "contraseña", "secret", "token", "key")
# Cues (in lower case) of which a text must hold one, the pattern, and what replaces a match.
_RULES: list[tuple[tuple[str, ...], str, Callable[[re.Match[str]], str]]] = [
    (("private key",), _KEY_BLOCK, _whole),
    (
        ("eyj",),
        r"(?a)eyJ(?:(?<![\w-]eyJ)|(?<=\\[nrt]eyJ)|(?<=%20eyJ)|(?<=%3DeyJ))[\w-]{8,}+\.[\w-]{2,}+\.[\w-]*+",
        _whole,
    ),
    (("-", "_", ".", "akia", "asia", "aiza", "dapi", "atatt"), _VENDOR_KEY, _vendor_key),
    ((":aa",), r"(?a)(?<!\d)\d{8,12}:AA[\w-]{30,}+", _whole),  # Telegram
    (
        ("hooks.slack.com", "/api/webhooks/"),
        r"(?a)(?:hooks\.slack\.com/services|/api/webhooks)/(?P<value>[\w/-]{20,}+)",
        _if_token,
    ),
    # The password ends at the last @ before the path, since people leave theirs unescaped.
    (("://",), r"://[^\s:/@]{0,256}+:(?!\d+[/?])(?P<value>[^\s/]{1,256})@", _unless_placeholder),
    (("://",), r"://[^\s:/@]{0,256}+:(?!\d+[/?])(?P<value>[^\s@]{1,256}+)@", _unless_placeholder),
    (
        ("curl",),
        r"curl .{0,400}?(?:-u|--user)[ =][^\s:]{1,64}+:(?P<value>[^\s\"']++)",
        _unless_placeholder,
    ),
    (
        ("authorization",),
        r"(?ai)authorization\W{1,8}(?:bearer|basic|token) +(?P<value>[\w.~+/-]{7,}[\w+/]=*)",
        _unless_placeholder,
    ),
    (("bearer",), r"(?ai)bearer +(?P<value>[\w.~+/-]{11,}[\w+/]=*)", _if_token),
]
