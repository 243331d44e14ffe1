-- Turns the new messages of a chat into a diary entry, identity entries and notes.
local known = require("known")
local nudges = require("ghost.nudges")
local template = require("ghost.template")

--- "Tuesday 2026-03-10" for each day of the messages, since models misjudge weekdays.
local function days(messages)
  local seen, names = {}, {}
  for _, message in ipairs(messages) do
    local date = message.created_at:sub(1, 10)
    if not seen[date] then
      seen[date] = true
      local year, month, day = date:match("(%d+)-(%d+)-(%d+)")
      local noon = os.time({ year = tonumber(year), month = tonumber(month), day = tonumber(day) })
      names[#names + 1] = os.date("%A ", noon) .. date
    end
  end
  return table.concat(names, ", ")
end

--- A word on who the user is, where more than one person wrote.
local function guests(messages)
  for _, message in ipairs(messages) do
    if message.role == "user" and not message.operator then
      local owner = "None of them is the user, so make no identity_update."
      for _, other in ipairs(messages) do
        if other.operator then owner = "The user is " .. other.name .. "." end
      end
      return " Several people write in it. " .. owner .. " Facts about the others go in notes."
    end
  end
  return ""
end

local function new_messages(ctx)
  local messages = ctx:new_messages()
  if #messages == 0 then error("there are no new messages. Name a chat with --chat.") end
  return messages
end

return {
  name = "chat-reflection",
  description = "Turns a chat that has gone quiet into a diary entry, identity entries and notes.",
  skip_reviews = "runs",
  max_iterations = 20,
  limits = { seconds = 1800, asks = 3000 }, -- a small model is asked about each sentence
  tools = { "knowledge_search", "file_read", "note_write", "identity_update", "diary_append" },

  custom_tools = {
    nothing_to_save = {
      description = "The chat was only small talk.",
      parameters = { type = "object", properties = { reason = { type = "string" } } },
      handler = function() return "Noted. End your turn." end,
    },
  },

  -- A model marked `small` gets this; any other gets the tool loop below.
  run = function(ctx) require("script")(ctx, new_messages(ctx)) end,

  build = function(ctx)
    local messages = new_messages(ctx)
    local prompt = { read_file("prompt.md"), load_skill("note-writer"), known(ctx, messages) }
    local chat = template.render("This chat took place on {{days}}.{{guests}}\n\n{{transcript}}", {
      days = days(messages),
      guests = guests(messages),
      transcript = ctx:filter_transcript(ctx.trigger_session_id),
    })
    return {
      system_prompt = table.concat(prompt, "\n\n"),
      messages = { { role = "user", content = chat } },
    }
  end,

  -- Pages that were fetched in the chat become references if a reply or a note cites them.
  post_completion = function(ctx) ctx:curate_web_cache(ctx.trigger_session_id) end,

  -- "Nothing to save" must be said, so that it cannot be mistaken for a model that did nothing.
  on_end_turn = nudges.tool_gate({ tools = { "diary_append", "nothing_to_save" } }),
}
