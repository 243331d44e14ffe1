-- Turns the findings of research into notes, and the pages that they cite into references.
-- It sees the findings and the pages, and never the transcript of the research.
local head = require("ghost.text").head
local nudges = require("ghost.nudges")
local template = require("ghost.template")

local FINDINGS = [[
<findings>
Question: {{question}}

{{report}}

## Also found
{{secondary_info}}

## Ruled out
{{negative_info}}

## Denied by the pages that they cite, and not to be saved
{{denied}}

## Sources
{{sources}}]]

--- The findings in the run's arguments, in either shape, with the user's sources fetched.
local function open(ctx)
  local findings = ctx:findings()
  if not findings then error("there are no findings. Give `report` and `sources`, or `report_data`.") end
  findings.path = findings.path or ctx:save_report().path
  return findings
end

local function rendered(findings, statements, bytes)
  local sources, denied = {}, {}
  for _, statement in ipairs(statements) do
    if statement.verdict == "denied" then denied[#denied + 1] = "- " .. statement.text end
  end
  for index, source in ipairs(findings.sources) do
    local parts = { source.url }
    for _, field in ipairs({ "title", "contribution", "quality" }) do
      if source[field] ~= "" then parts[#parts + 1] = source[field] end
    end
    parts[#parts + 1] = source.path and "read: " .. source.path or "NOT READ"
    sources[index] = "- " .. table.concat(parts, " | ")
  end
  local function given(text) return text and text ~= "" and text or "(none)" end
  local text = template.render(FINDINGS, {
    question = given(findings.question),
    report = findings.report,
    secondary_info = given(findings.secondary_info),
    negative_info = given(findings.negative_info),
    denied = given(table.concat(denied, "\n")),
    sources = given(table.concat(sources, "\n")),
  })
  if #text > bytes then
    text = head(text, bytes) .. ("\n[cut: read the rest with file_read, in %s]"):format(findings.path)
  end
  return text .. "\n</findings>"
end

local function counted(number, noun) return ("%d %s%s"):format(number, noun, number == 1 and "" or "s") end

return {
  name = "deep-research-reflection",
  description = "Turns research findings into linked notes, and keeps the pages that they cite.",
  skip_reviews = "runs",
  max_iterations = 30,
  limits = { seconds = 1800 },
  tools = { "note_write", "knowledge_search", "shell", "file_read" },
  skills = { "note-writer" },

  custom_tools = {
    nothing_to_save = {
      description = "Say that the findings hold nothing worth a note.",
      parameters = { type = "object", properties = { reason = { type = "string" } } },
      handler = function() return "Noted. End your turn." end,
    },
  },

  -- A model marked `small` gets this; any other gets the tool loop below.
  run = function(ctx) require("script")(ctx, open(ctx)) end,

  build = function(ctx)
    -- A token is three bytes or more, so the findings take a third of the window at most.
    local findings = rendered(open(ctx), ctx:statements(), ctx.model.context_window)
    return {
      system_prompt = table.concat({ read_file("prompt.md"), load_skill("note-writer"), findings }, "\n\n"),
      messages = { { role = "user", content = "Write the notes for these findings." } },
    }
  end,

  -- "Nothing to save" must be said, or a model that did nothing would cost the uncited pages.
  on_end_turn = nudges.tool_gate({ tools = { "note_write", "nothing_to_save" } }),

  post_completion = function(ctx)
    local curated = ctx:curate_web_cache()
    local lines = { "No sources were found, so there are no references." }
    if curated.references[1] then
      lines[1] = ("%s, %s from notes; %s deleted."):format(
        counted(#curated.references, "reference"), counted(curated.edges, "new citation"),
        counted(curated.deleted, "uncited page"))
    end
    for _, source in ipairs(curated.unresolved) do
      lines[#lines + 1] = ("No reference for %s: %s"):format(source.url, source.reason)
    end
    for _, claim in ipairs(curated.denied) do
      lines[#lines + 1] = ('Kept out: "%s" %s says: "%s"'):format(claim.text, claim.url, claim.quote)
    end
    if curated.unverified[1] then
      lines[#lines + 1] = ("Unverified, as no page that was read says it: %s."):format(
        counted(#curated.unverified, "claim"))
    end
    print(table.concat(lines, "\n"))
    return table.concat(lines, "\n")
  end,
}
