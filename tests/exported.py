"""Conversations as ChatGPT and Claude.ai export them."""

T = 1_773_133_200  # 2026-03-10 09:00 UTC


def node(parent, role, *parts, time=T, kind="text", **more):
    content = {"content_type": kind, "parts": list(parts)}
    message = {"author": {"role": role}, "create_time": time, "content": content, **more}
    return {"parent": parent, "message": message}


def tree(id, current, nodes, **more):
    mapping = {"root": {"parent": None, "message": None}, **nodes}
    return {
        "title": id,
        "create_time": T,
        "mapping": mapping,
        "current_node": current,
        "id": id,
    } | more


def chatgpt(id, text="Hi", time=T, **more):
    nodes = {
        "u": node("root", "user", text, time=time),
        "a": node("u", "assistant", "Yes", time=time),
    }
    return tree(id, "a", nodes, **more)


def claude(id, *messages):
    return {"uuid": id, "name": id, "created_at": "2026-03-10T09:00:00Z", "chat_messages": messages}
