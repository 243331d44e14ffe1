-- Writes notes from one part of a reference. If parts are left, its commit queues the next run.
local nudges = require("ghost.nudges")
local template = require("ghost.template")

local PART = [[
<document>
Title: {{title}}
Authors: {{authors}}
Date: {{date}}
File: {{path}}

{{text}}
</document>]]

--- The first part that this agent has not read.
local function open(ctx, args)
  if type(args.reference) ~= "string" then
    error("there is no document. Give its path under references/ as `reference`.")
  end
  local part = ctx:document(args.reference)
  if not part then return nil end
  local place = part.passages[1].place
  print(place == "" and part.title or ("%s, from %s"):format(part.title, place))
  return part
end

return {
  name = "document-reflection",
  description = "Writes notes from a document that is kept as a reference, part by part.",
  skip_reviews = "runs",
  serial_order = 3, -- each part should see the notes of the one before
  max_iterations = 20,
  limits = { seconds = 1800 },
  tools = { "note_write", "knowledge_search", "file_read" },
  skills = { "note-writer" },

  custom_tools = {
    nothing_to_save = {
      description = "Say that this part holds nothing worth a note.",
      terminal = true,
      parameters = { type = "object", properties = { reason = { type = "string" } } },
      handler = function() return "Nothing to save." end,
    },
  },

  -- A model marked `small` gets this; any other gets the tool loop below.
  run = function(ctx, args)
    local part = open(ctx, args)
    if part then require("script")(ctx, part) end
  end,

  build = function(ctx, args)
    local part = open(ctx, args)
    if not part then ctx:call_tool("nothing_to_save") end
    local document = template.render(PART, {
      title = part.title,
      authors = part.authors[1] and table.concat(part.authors, "; ") or "unknown",
      date = part.date or "unknown",
      path = part.path,
      text = part.text,
    })
    return {
      system_prompt = read_file("prompt.md") .. "\n" .. load_skill("note-writer"),
      messages = { { role = "user", content = document .. "\n\nWrite the notes for this part." } },
    }
  end,

  -- "Nothing to save" must be said, or a model that did nothing would leave the part as read.
  on_end_turn = nudges.tool_gate({ tools = { "note_write", "nothing_to_save" } }),
}
