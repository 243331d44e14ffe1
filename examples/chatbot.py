"""A chatbot with memory: python chatbot.py http://127.0.0.1:11434/v1 qwen3:8b"""

import os
import sys
from uuid import uuid4

import httpx

from ghost import Ghost

if len(sys.argv) != 3:
    sys.exit(__doc__)
url, model = sys.argv[1:]
headers = {"Authorization": f"Bearer {key}"} if (key := os.getenv("CHATBOT_API_KEY")) else {}
chat = f"chatbot-{uuid4().hex[:8]}"


def answer(messages: list[dict[str, str]]) -> str:
    body = {"model": model, "messages": messages}
    try:
        sent = httpx.post(
            f"{url.rstrip('/')}/chat/completions", json=body, headers=headers, timeout=600
        )
    except httpx.HTTPError as error:
        sys.exit(f"No answer from {url} ({error}). Check the address, and that the server runs.")
    if not sent.is_success:
        sys.exit(
            f"{url} answered {sent.status_code}: {sent.text[:300]}\n"
            "Check the address (most end in /v1), the model's name and CHATBOT_API_KEY."
        )
    return str(sent.json()["choices"][0]["message"]["content"])


with Ghost() as g:
    g.start()  # turns chats into memory once they go quiet
    print("Type a message. Ctrl-D ends the chat.", file=sys.stderr)
    for line in filter(None, map(str.strip, sys.stdin)):
        system = f"You are a helpful assistant.\n{g.context(line)}"
        g.record(chat, "user", line)
        turns = [{"role": m.role, "content": m.content} for m in g.messages(chat)[-21:]]
        reply = answer([{"role": "system", "content": system}, *turns])
        print(g.record(chat, "assistant", reply).content)
    print("The chat is recorded. `ghost reflect` turns it into memory now.", file=sys.stderr)
