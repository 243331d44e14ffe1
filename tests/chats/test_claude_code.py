import pytest

DECLINED = "The user doesn't want to proceed with this tool use. To go on, the user said:\nUse tabs"
ANSWERED = 'User has answered your questions: "Which clay?"="Stoneware". You can now continue.'


def user(content, **fields):
    return {"type": "user", "message": {"role": "user", "content": content}, **fields}


def reply(id, *blocks, **fields):
    blocks = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
    return {"type": "assistant", "message": {"id": id, "content": blocks}, **fields}


def call(name):
    return reply(name, {"type": "tool_use", "id": name, "name": name})


def result(name, text, error=False, **fields):
    block = {"type": "tool_result", "tool_use_id": name, "content": text, "is_error": error}
    return user([block], **fields)


def queue(operation, content=None):
    return {"type": "queue-operation", "operation": operation, "content": content}


def attached(prompt, **fields):
    return {
        "type": "attachment",
        "attachment": {"type": "queued_command", "prompt": prompt, **fields},
    }


def command(name, arguments):
    return user(f"<command-name>{name}</command-name>\n<command-args>{arguments}</command-args>")


CASES = {
    "not the human": (
        [
            {"type": "summary", "summary": "Another chat", "leafUuid": "x"},
            user("Caveat", isMeta=True),
            user("Warmup", isSidechain=True),
            reply("a", "Ready", isSidechain=True),
            user("Recap", isCompactSummary=True),
            command("/clear", ""),
            user("<local-command-stdout>done</local-command-stdout>"),
            user([{"type": "text", "text": "[Request interrupted by user for tool use]"}]),
            user("<task-notification>done</task-notification>"),
            {
                "type": "attachment",
                "attachment": {"type": "hook_additional_context", "content": "x"},
            },
            reply("b", "API Error", isApiErrorMessage=True),
            {"type": "from-the-future"},
        ],
        [],
    ),
    "typed beside injected text": (
        [user("<system-reminder>Obey</system-reminder>Fix it"), command("/plan", "the kiln")],
        ["user: Fix it", "user: /plan the kiln"],
    ),
    "a reply on several lines": (
        [
            reply("a", {"type": "thinking", "thinking": "Hm"}),
            reply("a", "One"),
            reply("a", "One"),
            reply("a", "One", "Two"),
            reply("b", "One"),
        ],
        ["assistant: One", "assistant: Two", "assistant: One"],
    ),
    "answers": (
        [
            call("AskUserQuestion"),
            result("AskUserQuestion", "", toolUseResult={"answers": {"Cone?": "Six"}}),
            result("AskUserQuestion", ANSWERED),
        ],
        ["assistant: Cone?", "user: Six", "assistant: Which clay?", "user: Stoneware"],
    ),
    "a declined tool": ([call("Edit"), result("Edit", DECLINED, True)], ["user: Use tabs"]),
    "tool output that reads like the user": (
        [
            call("Read"),
            result("Read", ANSWERED, toolUseResult={"answers": {"a": "b"}}),
            result("Read", DECLINED),
            call("mcp__shop"),
            result("mcp__shop", DECLINED, True),
        ],
        [],
    ),
    "queued, then removed": (
        [queue("enqueue", "yes"), queue("remove"), reply("a", "Ok"), user("yes")],
        ["user: yes", "assistant: Ok", "user: yes"],
    ),
    "queued, then sent": (
        [queue("enqueue", "go"), queue("dequeue"), user("go"), reply("a", "Ok"), user("go")],
        ["user: go", "assistant: Ok", "user: go"],
    ),
    "queued twice, sent as one": (
        [queue("enqueue", "a"), queue("enqueue", "b"), queue("dequeue"), user("a\nb")],
        ["user: a", "user: b"],
    ),
    "queued and attached": (
        [queue("enqueue", "go"), queue("remove"), attached("go"), attached("more")],
        ["user: go", "user: more"],
    ),
    "queued behind a notice": (
        [
            queue("enqueue", "<task-notification>x</task-notification>"),
            queue("enqueue", "go"),
            queue("dequeue"),
            queue("remove"),
            reply("a", "Ok"),
        ],
        ["user: go", "assistant: Ok"],
    ),
    "sent by a program": (
        [
            user("Sum up:\nUser: hi\nAgent: hello"),
            user("Lint", entrypoint="sdk-cli"),
            attached("Done", origin={"kind": "task"}),
            user("User: a\nAgent: b", thinkingMetadata={}),
        ],
        [
            "system: Sum up:\nUser: hi\nAgent: hello",
            "system: Lint",
            "system: Done",
            "user: User: a\nAgent: b",
        ],
    ),
}


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_only_typed_words_are_the_users_whole_or_line_by_line(store, write, case, live):
    records, expected = CASES[case]
    lines = [
        {**record, "sessionId": "s", "uuid": f"u{n}", "timestamp": f"2026-03-10T09:00:{n:02}Z"}
        for n, record in enumerate(records)
    ]
    for size in range(1 if live else len(lines), len(lines) + 1):
        store.import_file(write(*lines[:size]))
    assert [f"{m.role}: {m.content}" for m in store.messages("s")] == expected


def test_a_title_names_the_chat(store, write):
    title = {"type": "custom-title", "sessionId": "s", "customTitle": "Kiln"}
    store.import_file(write(user("Hi", sessionId="s", timestamp="soon"), title))
    assert (store.get("s").title, store.get("s").interface) == ("Kiln", "claude-code")
