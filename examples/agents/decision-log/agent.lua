-- Keeps notes/Decision log.md: each decision in its speaker's own words, dated, with a receipt
-- for `ghost why`. The model only says which sentences are decisions.
--   { idle_minutes = 30, run = "decision-log" }
local dates = require("ghost.dates")

local MAX_SENTENCE_BYTES = 600
local BATCH = 40
local MEANING = "A decision is a choice that has been made. A wish, a question, a fact or an"
  .. " order to the assistant is none."

--- What people typed, sentence by sentence. Quoted and fenced text is someone else's.
local function sentences(messages)
  local found = {}
  for _, message in ipairs(messages) do
    local typed = message.role == "user" and message.content or ""
    typed = ("\n" .. typed):gsub("```.-```", "\n"):gsub("\n>[^\n]*", "\n"):gsub("([.!?]) +(%u)", "%1\n%2")
    for line in typed:gmatch("[^\r\n]+") do
      local text = #line <= MAX_SENTENCE_BYTES and line:match("^%s*(.*%S)")
      if text and #text > 10 and text:sub(-1) ~= "?" then
        found[#found + 1] = { text = text, message = message }
      end
    end
  end
  return found
end

local function answer_of(name, shape)
  return { type = "object", required = { name }, properties = { [name] = shape } }
end

--- A small model loses count in a list, so it labels one sentence at a time.
---@param ctx ghost.Context
local function mark_one_by_one(ctx, all)
  for _, sentence in ipairs(all) do
    sentence.decides = ctx:ask({
      system = "Label the sentence. " .. MEANING,
      messages = {
        { role = "user", content = "We'll go with oak for the stairs." },
        { role = "assistant", content = '{"label":"decision"}' },
        { role = "user", content = "Maybe we should paint them." },
        { role = "assistant", content = '{"label":"other"}' },
      },
      prompt = sentence.text,
      schema = answer_of("label", { type = "string", enum = { "decision", "other" } }),
    }).label == "decision"
  end
end

---@param ctx ghost.Context
local function mark_in_batches(ctx, all)
  for first = 1, #all, BATCH do
    local last, lines = math.min(first + BATCH - 1, #all), {}
    for number = first, last do lines[#lines + 1] = number .. ". " .. all[number].text end
    local answer = ctx:ask({
      system = "Give the numbers of the sentences that state a decision, if any. " .. MEANING,
      prompt = table.concat(lines, "\n"),
      schema = answer_of("numbers", {
        type = "array", items = { type = "integer", minimum = first, maximum = last },
      }),
    })
    for _, number in ipairs(answer.numbers) do all[number].decides = true end
  end
end

---@type ghost.Agent
return {
  name = "decision-log",
  description = "Logs each decision made in a chat, dated and in its speaker's words.",
  tools = { "note_write" },
  limits = { asks = 1000 },

  run = function(ctx)
    local all = sentences(ctx:new_messages())
    local mark = ctx.model.small and mark_one_by_one or mark_in_batches
    mark(ctx, all)
    for _, sentence in ipairs(all) do
      if sentence.decides then
        local time, name = sentence.message.created_at, sentence.message.name
        local saved, problem = pcall(ctx.call_tool, ctx, "note_write", {
          action = "append",
          title = "Decision log",
          archetype = "decision",
          body = ("- %s%s: %s"):format(
            time:sub(1, 10), name and ", " .. name or "", dates.annotate(sentence.text, time)),
          evidence = { sentence.text },
        })
        if not saved then print(problem) end
      end
    end
  end,
}
