-- The three questions that a small model is asked. All but the last turn is read once and cached,
-- at some 23 tokens a second on two cores: every word here is paid for on a first run.
local questions = {}

--- A function of `ctx` and the text to ask about. `examples` alternate input and answer.
local function question(system, examples, schema, max_tokens)
  local messages = {}
  for index, content in ipairs(examples) do
    messages[index] = { role = index % 2 == 1 and "user" or "assistant", content = content }
  end
  return function(ctx, prompt)
    return ctx:ask({
      system = system, messages = messages, prompt = prompt,
      schema = schema, max_tokens = max_tokens,
    })
  end
end

local function object(required, properties)
  return { type = "object", required = required, properties = properties }
end

questions.sort = question(
  "Label the last line of a chat. Only if it will still matter in a month, restate its facts in "
    .. "its own words and language.",
  {
    "Omar: I teach chemistry in Leeds and the printer just jammed again.",
    '{"kind":"biography","facts":["Omar teaches chemistry in Leeds."]}',
    "Mei: I'm eating toast and watching the rain.",
    '{"kind":"moment"}',
    "User: make the header blue and remove the old import",
    '{"kind":"request"}',
    "(Mei: My uncle Bo is visiting.)\nMei: He can't climb stairs.",
    '{"kind":"person","about":"Bo","facts":["Mei\'s uncle Bo can\'t climb stairs."]}',
    "Luz: That's so inspiring, I'm excited for you!",
    '{"kind":"reaction"}',
    "User: Keep your answers short.",
    '{"kind":"rule"}',
    "Omar: My toaster is plotting against me.",
    '{"kind":"joke"}',
    "Luz: Soy zurda y no como cerdo.",
    '{"kind":"biography","facts":["Luz es zurda.","Luz no come cerdo."]}',
    "Mei: We chose oak for the stairs, fitting is tomorrow.",
    '{"kind":"decision","about":"stairs","facts":["Mei chose oak for the stairs, fitting is tomorrow."]}',
    "User: What's a good gift, since I hate shopping?",
    '{"kind":"preference","facts":["User hates shopping."]}',
    "Omar: Our app Fern runs on Django.",
    '{"kind":"project","about":"Fern","facts":["Omar\'s app Fern runs on Django."]}',
    "Mei: Busy day, I feel worn out.",
    '{"kind":"moment"}',
  },
  object({ "kind" }, {
    kind = {
      type = "string",
      enum = {
        "moment", "reaction", "joke", "request", "biography", "preference", "person", "project",
        "decision", "rule",
      },
    },
    about = { type = "string", maxLength = 60 },
    facts = { type = "array", items = { type = "string", maxLength = 400 }, maxItems = 6 },
  }),
  800
)

questions.compare = question(
  "Does the new statement change the old one, repeat it, or add something else?",
  {
    "Old: Bo drives a Fiat.\nNew: Bo sold the Fiat and got a van.",
    '{"new":"changes"}',
    "Old: Bo likes jazz.\nNew: Bo likes chess.",
    '{"new":"adds"}',
    "Old: Mei is a vet.\nNew: Mei works as a vet.",
    '{"new":"repeats"}',
    "Old: Mei works at a zoo.\nNew: Mei works nights.",
    '{"new":"adds"}',
    "Old: Rent is 900.\nNew: Rent is 950.",
    '{"new":"changes"}',
  },
  object({ "new" }, { new = { type = "string", enum = { "changes", "repeats", "adds" } } }),
  40
)

questions.topics = question(
  "List the main topics of this chat, in its own words and language.",
  {
    "My bike chain slips. How do I fix it? I ride to Leeds daily.",
    '{"topics":["slipping bike chain","daily ride to Leeds"]}',
    "Soy zurda. Busco tijeras.",
    '{"topics":["tijeras para zurda"]}',
  },
  object({ "topics" }, {
    topics = { type = "array", items = { type = "string", maxLength = 80 }, maxItems = 6 },
  }),
  400
)

return questions
