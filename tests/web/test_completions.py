"""The drop-in endpoint, through the official client, with a model server behind it."""

import itertools
import threading

import openai
import pytest
from harness import call, calls, once
from wire import WireServer, chunk, error, events

from ghost import Ghost, Reply
from ghost.base.config import Config
from ghost.base.http_server import listen
from ghost.web.app import create_app

WEATHER = {
    "name": "weather",
    "description": "Now.",
    "parameters": {"type": "object", "properties": {}},
}
TOOLS = [{"type": "function", "function": {**WEATHER, "strict": False}}]


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


@pytest.fixture
def server():
    """`answers` are given first, and then numbered replies."""
    numbers = itertools.count(1)

    def script(request):
        return server.answers.pop(0) if server.answers else f"This is reply {next(numbers)}."

    with WireServer("openai", script) as server:
        server.answers = []
        yield server


@pytest.fixture
def ghost(tmp_path, server):
    models = {
        "main": server.config(metered=True),
        "down": server.config(model="gone", fallback=["main"]),
    }
    with Ghost(
        tmp_path / "w", config=Config(models=models, default_model="main", operator=["me"])
    ) as ghost:
        yield ghost


@pytest.fixture
def client(ghost, token):
    with (
        listen(create_app(ghost, token), 0) as port,
        openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key=token, max_retries=0) as made,
    ):
        yield made


@pytest.fixture
def ask(client):
    def ask(*messages, model="main", stream=False, **more):
        sent = [user(m) if isinstance(m, str) else m for m in messages]
        answer = client.chat.completions.create(model=model, messages=sent, stream=stream, **more)
        if stream:
            return assistant("".join(c.choices[0].delta.content or "" for c in answer if c.choices))
        return assistant(answer.choices[0].message.content)

    return ask


def recorded(ghost):
    return sorted([m.content for m in ghost.messages(chat.id)] for chat in ghost.chats())


def test_memory_is_added_and_the_prefix_stays_the_same(ghost, ask, server):
    ghost.remember("Lives in Leeds.")
    ghost.remember("Rita is allergic to walnuts.", note="Rita")
    ghost.remember("The kiln fires at cone 6.", note="Kiln")
    said = [{"role": "system", "content": "Be brief."}]
    for text in ("What is Rita allergic to, again?", "At what cone does the kiln fire?", "Thanks"):
        said += [user(text), ask(*said, text)]
    first, second, third = (body["messages"] for body in server.bodies)
    assert first[0]["content"].startswith("Be brief.\n\n<ghost-memory>")
    assert "Lives in Leeds." in first[0]["content"]
    assert "walnuts" in first[1]["content"] and first[1]["content"].endswith("to, again?")
    assert "cone 6" in second[3]["content"]
    assert third[:3] == second[:3] == [first[0], *said[1:3]]
    assert recorded(ghost) == [[message["content"] for message in said[1:]]]


def test_the_clients_request_passes_through(ask, server):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    messages = [user([{"type": "text", "text": "What is this?"}, image]), user("Quick.")]
    settings = {"temperature": 0.3, "stop": ["."], "seed": 4, "tools": TOOLS, "tool_choice": "none"}
    ask(*messages, **settings, extra_body={"top_k": 5})
    assert server.bodies == [{"model": "scripted", "messages": messages, **settings, "top_k": 5}]


def test_a_streamed_tool_loop_gets_its_reasoning_back(ghost, client, server):
    made = {"index": 0, "id": "c1", "function": {"name": "weather", "arguments": '{"in": "Hull"}'}}
    server.answers += [
        events(chunk(reasoning_content="Look it up."), chunk("tool_calls", tool_calls=[made])),
        Reply("It rains.", tokens_in=70, tokens_out=3),
    ]
    messages = [user("Is it wet in Hull?")]

    def turn():
        with client.chat.completions.stream(
            model="main", messages=messages, tools=TOOLS, stream_options={"include_usage": True}
        ) as stream:
            return stream.get_final_completion()

    (choice,) = turn().choices
    assert choice.finish_reason == "tool_calls"
    assert choice.message.tool_calls[0].function.arguments == '{"in": "Hull"}'
    messages += [choice.message, {"role": "tool", "tool_call_id": "c1", "content": "rain"}]
    last = turn()
    assert (last.choices[0].message.content, last.usage.total_tokens) == ("It rains.", 73)
    assert server.bodies[1]["messages"][1]["reasoning_content"] == "Look it up."
    assert recorded(ghost) == [["Is it wet in Hull?", "It rains."]]
    assert ghost.spending(1)[0].metered > 73


def test_a_cut_reply_says_so(client, server):
    server.answers.append(Reply("Once upon", truncated=True))
    (choice,) = client.chat.completions.create(model="main", messages=[user("A story")]).choices
    assert (choice.message.content, choice.finish_reason) == ("Once upon", "length")


@pytest.mark.parametrize("headers", [{}, {"X-Ghost-Chat": "kiln", "X-Ghost-Task": "{{TASK}}"}])
def test_regenerating_and_editing_record_nothing_twice(ghost, ask, headers):
    def say(*messages, **more):
        return ask(*messages, extra_headers=headers, **more)

    say("Hi")
    hello = say("Hi", stream=True)
    say("Hi", hello, "Cone 6")
    six = say("Hi", hello, "Cone 6")
    say("Hi", hello, "Cone 8")
    say(hello, "Cone 6", six, "Bye")
    (chat,) = recorded(ghost)
    assert [text for text in chat if "reply" not in text] == ["Hi", "Cone 6", "Cone 8", "Bye"]
    assert len(set(chat)) == len(chat) == 10
    assert (ghost.chats()[0].id == "kiln") == bool(headers)


@pytest.mark.parametrize("headers", [{}, {"X-Ghost-Chat": "kiln"}])
def test_what_an_edit_takes_back_is_not_recalled_for_it(ask, server, headers):
    hello = ask("Hi", extra_headers=headers)
    server.answers.append("Your kiln in Leeds sounds good.")
    ask("Hi", hello, "My kiln stands in Leeds.", extra_headers=headers)
    ask("Hi", hello, "My kiln stands in York.", extra_headers=headers)
    ask("Where does my kiln stand?")
    assert ["Leeds" in str(body) for body in server.bodies[2:]] == [False, False]


@pytest.mark.parametrize("headers", [{}, {"X-Ghost-Chat": "kiln"}])
def test_what_an_edit_takes_back_waits_for_no_agent(ghost, ask, headers):
    hello = ask("Hi", extra_headers=headers)
    for town in ("Leeds", "York"):
        ask("Hi", hello, f"My kiln stands in {town}.", extra_headers=headers)
    (chat,) = ghost.chats()
    withdrawn = [message.content for message in ghost.messages(chat.id) if not message.position]
    assert withdrawn == ["My kiln stands in Leeds.", "This is reply 2."]


@pytest.mark.parametrize("same_replies", [True, False])
@pytest.mark.parametrize("order", ["aaabbb", "ababab", "abbaab"])
def test_chats_that_open_alike_stay_apart(ghost, ask, server, order, same_replies):
    server.answers += ["Hello."] * 6 * same_replies
    chats = {"a": [], "b": []}
    for name in order:
        said = chats[name]
        said.append(user(f"{name}{len(said)}" if said else "Hi"))
        said.append(ask(*said))
    asked = [[m.content for m in ghost.messages(c.id) if m.role == "user"] for c in ghost.chats()]
    assert sorted(asked) == [["Hi", "a2", "a4"], ["Hi", "b2", "b4"]]


@pytest.mark.parametrize("alike", [1, 2])
@pytest.mark.parametrize("same_replies", [True, False])
@pytest.mark.parametrize("order", ["aaaabbbb", "abababab"])
def test_a_chat_takes_nothing_back_in_its_twin(ghost, ask, server, order, same_replies, alike):
    server.answers += ["Go on."] * (9 if same_replies else 2 * alike - 2)
    chats, own = {"a": [], "b": []}, {"a": "My sister is in Leeds.", "b": "My brother is in Leeds."}
    for name in order:
        said = chats[name]
        turn = len(said) // 2
        said.append(user([*["Hi", "Help"][:alike], own[name], f"{name}?", f"{name}!"][turn]))
        said.append(ask(*said))
    ask(*chats["a"][: 2 * alike], "My sister is in York.")
    waiting = [{m.content for m in ghost.messages(c.id) if m.position} for c in ghost.chats()]
    assert [own["a"] in texts for texts in waiting if own["b"] in texts] == [False]


def test_a_private_chats_words_are_not_copied_into_its_twin(ghost, ask):
    first, second = ask("Rita is ill."), ask("Rita is ill.")
    ask("Rita is ill.", first, "/private")
    ask("Rita is ill.", second, "Thanks")
    assert (len(ghost.chats()), ghost.search("Rita ill", within=["chats"])) == (2, [])


def test_the_twin_of_a_private_chat_is_private_too(ghost, ask):
    replies = ask("/private"), ask("/private")
    for reply, text in zip(replies, ("Rita is ill.", "Rui is ill."), strict=True):
        ask("/private", reply, text)
    assert [chat.private for chat in ghost.chats()] == [True, True]


def test_a_fixed_greeting_or_a_bare_yes_joins_no_chat(ghost, ask):
    greeting = assistant("Welcome to the pottery helpdesk. What can I do for you today?")
    ask(greeting, "Glaze?", ask(greeting, "Glaze?"), "yes")
    ask(greeting, "Clay?")
    ask("yes")
    assert len(ghost.chats()) == 3


def test_side_calls_do_not_become_memory(ghost, ask, server):
    ghost.remember("Lives in Leeds.")
    system, text = {"role": "system", "content": "Be brief."}, "/private Rita is ill."
    reply = ask(system, text, stream=True)
    ask("### Task:\nSuggest search queries.")
    ask(f"Give a title for this.\n\nUser: {text}\nAI: {reply['content']}")
    ask("Complete: Rita is", extra_headers={"X-Ghost-Task": "autocomplete"})
    assert ["Leeds" in str(body) for body in server.bodies] == [True, False, False, False]
    ask(text, reply, "Now sum that up in four words.")
    assert recorded(ghost) == [[text, reply["content"]]]
    assert ghost.chats()[0].private


def test_what_was_forgotten_does_not_return_in_another_branch(ghost, ask):
    first, second = ask("Rita keeps ferrets."), ask("Rita keeps ferrets.")
    ask("Rita keeps ferrets.", first, "Cute?")
    ghost.forget(chat=ghost.chats()[0].id).apply()
    ask("Rita keeps ferrets.", second, "Smelly?")
    assert recorded(ghost) == [["Smelly?", "This is reply 4."]]


def test_open_webuis_temporary_chat_is_private(ghost, ask):
    for chat in ("local:Xq3", "temporary:Xq3", "kiln"):
        ask("Rita is ill.", extra_headers={"X-Ghost-Chat": chat})
    assert [chat.id for chat in ghost.chats() if not chat.private] == ["kiln"]


def test_one_memory_is_not_shared_among_named_users(ghost, ask, server):
    with pytest.raises(openai.BadRequestError, match="--users"):
        ask("Hi", extra_headers={"X-Ghost-User": "ana"})
    assert (ghost.chats(), server.bodies) == ([], [])


@pytest.mark.parametrize("place", ["user", "safety_identifier", "X-OpenWebUI-User-Id"])
def test_the_first_user_keeps_the_memory(ghost, ask, server, place):
    def ask_as(id):
        ask(f"I am {id}.", **{"extra_headers" if "-" in place else "extra_body": {place: id}})

    ask_as("ana")
    with pytest.raises(openai.BadRequestError, match=r"'bo'.*--users"):
        ask_as("bo")
    assert "I am bo" not in str([recorded(ghost), server.bodies])
    ask_as("ana")
    ask_as("me")
    ask("I have no id.")
    assert len(server.bodies) == 4


def test_models_are_the_configs(client, ask):
    assert [model.id for model in client.models.list()] == ["main", "down"]
    assert client.models.retrieve("down").id == "down"
    assert ask("Hi", model="scripted") == assistant("This is reply 1.")
    assert ask("Hi", model="down") == assistant("This is reply 2.")
    with pytest.raises(openai.NotFoundError, match="Did you mean 'main'") as raised:
        ask("Hi", model="mian")
    assert raised.value.code == "model_not_found"


@pytest.mark.parametrize(
    ("answer", "status", "code"),
    [
        (error(429, "Slow down", {"retry-after": "30"}), 429, None),
        (error(401, "Incorrect API key"), 502, None),
        (error(400, "Too long for the context window"), 400, "context_length_exceeded"),
    ],
)
def test_a_providers_failure_has_openais_shape(ghost, ask, server, answer, status, code):
    server.answers.append(answer)
    with pytest.raises(openai.APIStatusError) as raised:
        ask("Hi", stream=True)
    assert (raised.value.status_code, raised.value.code) == (status, code)
    assert raised.value.response.headers.get("retry-after") == answer[1].get("retry-after")
    assert raised.value.body["message"].startswith("The model 'main'")
    ask("Hi")
    assert recorded(ghost) == [["Hi", "This is reply 1."]]


def test_a_stream_that_breaks_ends_in_an_error(ghost, ask, server):
    server.answers.append(events(chunk(content="Half")))
    with pytest.raises(openai.APIError, match="broke off"):
        ask("Hi", stream=True)
    assert recorded(ghost) == [["Hi"]]


def test_a_bad_request_has_openais_shape(ghost, client, ask):
    with pytest.raises(openai.AuthenticationError) as raised:
        client.with_options(api_key="wrong").models.list()
    assert raised.value.code == "invalid_api_key"
    for messages, more, problem in [
        ([], {}, "messages: List should have at least 1"),
        ([{"role": "boss"}], {}, "messages.0.role"),
        ([user([{"type": "text"}])], {}, "a part of 'content'"),
        (["Hi"], {"n": 2}, "n: Input should be 1"),
        (["Hi"], {"logprobs": True}, "logprobs"),
    ]:
        with pytest.raises(openai.BadRequestError) as raised:
            ask(*messages, **more)
        assert problem in raised.value.body["message"]
    assert ghost.chats() == []


def test_a_client_that_leaves_stops_the_call(ghost, client):
    ended = threading.Event()

    def endless(request):
        try:
            while not ended.wait(0.01):
                request.on_text("more ")
        finally:
            ended.set()

    ghost.add_model(endless, "endless")
    with client.chat.completions.create(model="endless", messages=[user("Go")], stream=True) as s:
        next(s)
    assert ended.wait(60)


def test_a_fact_told_in_one_chat_is_in_the_next(world, site):
    def post(text):
        body = {"messages": [user(text)]}
        return site.post("/v1/chat/completions", json=body).json()["choices"][0]["message"]

    world.play = ["Noted."]
    post("I keep bees.")
    fact = {"file": "OPERATOR.md", "text": "Keeps bees.", "evidence": ["I keep bees."]}
    world.play = once(call("identity_update", **fact), call("diary_append", summary="Bees."))
    assert [run.status for run in world.ghost.reflect()] == ["done"]
    world.play = [calls(call("weather"))]
    assert post("What do I keep?")["tool_calls"][0]["function"]["name"] == "weather"
    assert "Keeps bees." in world.requests[-1].system
