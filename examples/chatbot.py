"""A chatbot with memory: python chatbot.py http://127.0.0.1:11434/v1 qwen3:8b"""

import os
import sys
from uuid import uuid4

import httpx

from ghost import Ghost

url, model = sys.argv[1:]
headers = {"Authorization": f"Bearer {key}"} if (key := os.getenv("CHATBOT_API_KEY")) else {}
chat = f"chatbot-{uuid4().hex[:8]}"

with Ghost() as g, httpx.Client(base_url=url, headers=headers, timeout=300) as server:
    g.start()  # turns chats into memory once they go quiet
    for line in filter(None, map(str.strip, sys.stdin)):
        system = f"You are a helpful assistant.\n{g.context(line)}"
        g.record(chat, "user", line)
        turns = [{"role": m.role, "content": m.content} for m in g.messages(chat)[-21:]]
        body = {"model": model, "messages": [{"role": "system", "content": system}, *turns]}
        answer = server.post("chat/completions", json=body).raise_for_status().json()
        print(g.record(chat, "assistant", answer["choices"][0]["message"]["content"]).content)
