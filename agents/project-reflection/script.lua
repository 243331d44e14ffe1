-- For a small model. Every point is the material's own words: the two weighty sections are taken
-- as they are, and the model only sorts the rest, one point at a time.
local MAX_QUESTIONS = 40
local LONGEST = 500 -- bytes of a point that the model is asked about

local TAKEN = {
  ["gotchas & surprises"] = "gotchas",
  ["what took longer than expected"] = "retries",
}
local PASSING = { intent = true, ["next steps"] = true, ["open questions"] = true }
local NOTHING = { "^none$", "^nothing$", "^n/a$", "^no$", "^tbd$", "^todo$", "^no surprises$" }
for _, rest in ipairs({ "really", "much", "today", "this time", "so far", "to report", "notable" }) do
  table.insert(NOTHING, "^no[nt][eh]i?n?g? " .. rest .. "$")
end
-- Most of a conversation is the work itself. A lesson nearly always has one of these words.
local CUES = { "always", "never", "must", "don't", "do not", "instead", "only", "turns out" }

local SECTION = { rule = "conventions", pitfall = "gotchas", design = "architecture" }
local SYSTEM = [[
Sort one note from a software project. Kinds:
progress: what was done, is planned or is asked for once
rule: how code must always be written, named, tested or committed
pitfall: something that breaks or behaves unexpectedly
design: how the system is built: its parts, where they are and what they do]]
local EXAMPLES = {
  { "Finished the login form and opened a pull request.", "progress" },
  { "Sessions are kept in Redis, and only the gateway reads them.", "design" },
  { "Always name test files after the module that they cover.", "rule" },
  { "We still need to look at the export page on Friday.", "progress" },
  { "The linter silently skips files that have no extension.", "pitfall" },
}
local SCHEMA = {
  type = "object",
  required = { "kind" },
  properties = { kind = { type = "string", enum = { "progress", "rule", "pitfall", "design" } } },
}

-- Each bullet or paragraph as { heading, text }. Nested bullets and code stay with their point.
local function points_of(text)
  local points, heading, open, in_code = {}, "", nil, false
  for line in (text .. "\n"):gmatch("([^\n]*)\n") do
    local bullet = line:match("^ ?[-*+]%s+(.*)") or line:match("^ ?%d+[.)]%s+(.*)")
    local said = line:match("^[Uu]ser: (.*)") or line:match("^[Aa]ssistant: (.*)")
    local last = points[#points]
    if line:match("^%s*```") or line:match("^%s*~~~") then
      in_code = not in_code
    elseif in_code then
      if last and last.heading == heading and line:match("%S") then
        last.text = last.text .. " `" .. line:gsub("^%s+", "") .. "`"
      end
    elseif line:match("^#+%s") then
      heading, open = (line:match("^##?%s+(.*)") or heading):lower(), nil
    elseif not line:match("%S") or line == "[cut]" then
      open = nil
    elseif open and not (bullet or said) then
      open.text = open.text .. " " .. line:gsub("^%s+", "")
    else
      open = { heading = heading, text = bullet or said or line }
      table.insert(points, open)
    end
  end
  return points
end

local function matches(text, patterns)
  text = text:lower():gsub("^[%s_*(]+", ""):gsub("[.!_*)]+$", "")
  for _, pattern in ipairs(patterns) do
    if text:find(pattern) then
      return true
    end
  end
  return false
end

local function is_worth_asking(item, point)
  local text = point.text
  if PASSING[point.heading] or #text < 20 or #text > LONGEST or text:match("[?:]$") then
    return false
  end
  return not text:match("^[|%[]") and (item.kind ~= "conversation" or matches(text, CUES))
end

return function(ctx, items, reflection)
  local messages = {}
  for _, example in ipairs(EXAMPLES) do
    table.insert(messages, { role = "user", content = example[1] })
    table.insert(messages, { role = "assistant", content = json.encode({ kind = example[2] }) })
  end

  local unsorted = {}
  for _, kind in ipairs({ "handoff", "conversation", "document" }) do
    for _, item in ipairs(items) do
      for _, point in ipairs(item.kind == kind and points_of(item.text) or {}) do
        local section = kind == "handoff" and TAKEN[point.heading]
        if section and not matches(point.text, NOTHING) then
          reflection:add(section, point.text, item)
        elseif not section and is_worth_asking(item, point) and not reflection:knows(point.text) then
          table.insert(unsorted, { text = point.text, item = item })
        end
      end
    end
  end

  local asked, unread = 0, 0
  for _, point in ipairs(unsorted) do
    local section = reflection:section_of(point.text)
    if not section and asked < MAX_QUESTIONS then
      asked = asked + 1
      local question = { system = SYSTEM, messages = messages, prompt = point.text }
      question.schema, question.max_tokens = SCHEMA, 20
      section = SECTION[ctx:ask(question).kind]
    elseif not section then
      unread = unread + 1
    end
    if section then
      reflection:add(section, point.text, point.item)
    end
  end
  if unread > 0 then
    print(("Cut: a small model sorts %d points, and %d more were left."):format(asked, unread))
  end
end
