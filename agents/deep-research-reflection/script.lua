-- Reflection for a small model. Each section of the report becomes a note in the report's own
-- sentences, and the model only names and files it.
local head = require("ghost.text").head

local MAX_NOTES = 40 -- further sections join the last note
local MAX_STATEMENTS = 100 -- in one call of note_write
local SAMPLE_BYTES = 350
local HEADINGS = { secondary_info = "Also found", negative_info = "Ruled out" }
local GENERAL = "|summary|executive summary|abstract|tl;dr|introduction|overview|findings|key findings"
  .. "|key takeaways|takeaways|conclusion|conclusions|bottom line|final thoughts|"
local BYLINES = { "prepared ", "generated ", "last updated", "date:", "authors?:", "research completed" }
local OFFERS = { "let me know ", "would you like ", "do you want me ", "i hope this ", "if you'd like, i " }

local SYSTEM = "Name the subject of this text in its own words, as a short title for a note. Give"
  .. " its kind, and one or two tags, the broad field first."
local EXAMPLES = {
  "Why do bees swarm?\nA crowded hive splits, and half leaves with the queen.",
  '{"title":"Bee swarming","kind":"concept","tags":["biology","bees"]}',
  "History\nArup was founded in London in 1946.",
  '{"title":"Arup","kind":"organization","tags":["engineering"]}',
}
local FILING = {
  type = "object",
  required = { "title", "kind", "tags" },
  properties = {
    title = { type = "string", maxLength = 70 },
    kind = {
      type = "string",
      enum = { "person", "concept", "decision", "event", "place", "project", "organization",
        "procedure", "media", "topic" },
    },
    tags = { type = "array", minItems = 1, maxItems = 2, items = { type = "string", maxLength = 24 } },
  },
}

local function opens(text, patterns)
  for _, pattern in ipairs(patterns) do
    if text:lower():find("^" .. pattern) then return true end
  end
  return false
end

--- The heading without its number, or "" for one that speaks of the whole report.
local function subject_of(heading, title)
  local bare = heading:gsub("^%d%d?[%d.]*[.)] +", "")
  local general = GENERAL:find("|" .. bare:lower():gsub("[:.]$", "") .. "|", 1, true)
  return (general or heading == title) and "" or bare
end

--- Whether a line is about the report or speaks to its reader, and so states no finding.
local function is_frame(statement, heading)
  local may_be_byline = heading == "" and not statement.urls[1] and not statement.text:find("[.!?]$")
  return opens(statement.text, OFFERS) or may_be_byline and opens(statement.text, BYLINES)
end

--- The report's sections. Its summary and conclusion are one, which comes first. What was also
--- found or ruled out goes with the first.
local function sections(statements, title)
  local list, by_heading = {}, {}
  for index, statement in ipairs(statements) do
    local heading, following = subject_of(statement.heading, title), statements[index + 1]
    -- It leads in to a block of code or a picture, which the note will not have.
    local dangles = statement.text:find(":$") and not (following and following.heading == statement.heading)
    if not (dangles or statement.verdict == "denied" or is_frame(statement, heading)) then
      local section = list[1]
      if statement.part == "report" or not section then
        section = by_heading[heading] or list[MAX_NOTES] or { heading = heading }
        if not section[1] then
          table.insert(list, heading == "" and 1 or #list + 1, section)
          by_heading[heading] = section
        end
      end
      section[#section + 1] = statement
    end
  end
  return list
end

--- Whether the start of each long word of a title stands in the text, and each number.
local function is_from(title, text)
  text = text:lower()
  for word in title:lower():gmatch("[%w\128-\255]+") do
    local start = word:find("%d") and word or head(word, 4)
    if (#word > 3 or word:find("%d")) and not text:find(start, 1, true) then return false end
  end
  return title:find("[%w\128-\255]") ~= nil
end

local function name(ctx, section, subject)
  local texts = {}
  for index, statement in ipairs(section) do texts[index] = statement.text end
  local about = subject
  if section.heading ~= "" and section.heading ~= subject then
    about = subject == "" and section.heading or subject .. ": " .. section.heading
  end
  -- Shown the report's title with each section, a small model names every note after it.
  local text = head(section.heading ~= "" and section.heading or subject, 200) .. "\n"
    .. table.concat(texts, " ")
  local answer = ctx:ask({
    system = SYSTEM, examples = EXAMPLES, prompt = head(text, SAMPLE_BYTES), schema = FILING, max_tokens = 150,
  })
  -- A heading of one word such as "Costs", or one whose words the text never uses, names no subject.
  local is_bare = (answer.title:lower() == section.heading:lower() and not answer.title:find(" "))
    or ctx:shared_words(answer.title, subject .. " " .. table.concat(texts, " ")) == 0
  local title = not is_bare and is_from(answer.title, subject .. " " .. text) and answer.title
    or about ~= "" and about or texts[1]
  section.title = head(title:gsub("[][|#^]", " "):gsub("%s+", " "), 80):match("^ ?(.-)[ ?.]*$")
  section.archetype, section.tags = answer.kind, answer.tags
end

--- Links to the notes that a section names: those of this report, and those in memory.
local function links(ctx, section, all)
  local texts, titles = {}, {}
  for index, statement in ipairs(section) do texts[index] = statement.text:lower() end
  local text = table.concat(texts, " ")
  local query = head(section.title .. " " .. text, 500)
  local found = ctx:call_tool("knowledge_search", { query = query, categories = { "notes" }, limit = 10 })
  for file in ("\n" .. found):gmatch("\n## [^\n]- %([Nn]otes/([^\n]-)%.md%)%f[\n\0]") do
    titles[#titles + 1] = file:match("[^/]*$")
  end
  for _, other in ipairs(all) do titles[#titles + 1] = other.saved and other.title or nil end
  local seen, linked = { [section.title:lower()] = true }, {}
  for _, title in ipairs(titles) do
    local named = text:find("%f[%w\128-\255]" .. title:lower():gsub("%p", "%%%0") .. "s?%f[^%w\128-\255]")
    -- The first note of a report is its hub.
    if (named or title == all[1].title) and not seen[title:lower()] then
      seen[title:lower()], linked[#linked + 1] = true, "[[" .. title .. "]]"
    end
  end
  return linked[1] and "See also: " .. table.concat(linked, ", ")
end

local function write(ctx, section, statements, ending)
  local lines, evidence, part = {}, {}, "report"
  for index, statement in ipairs(statements) do
    if statement.part ~= part then
      part = statement.part
      lines[#lines + 1] = (lines[1] and "\n## " or "## ") .. HEADINGS[part] .. "\n"
    end
    lines[#lines + 1], evidence[index] = "- " .. statement.markdown, statement.text
  end
  local saved, problem = pcall(ctx.call_tool, ctx, "note_write", {
    action = "create",
    title = section.title,
    archetype = section.archetype,
    tags = section.tags,
    body = table.concat(lines, "\n") .. (ending and "\n\n" .. ending or ""),
    evidence = evidence,
  })
  if saved then
    section.saved = true
  elseif #statements > 1 then -- one refused sentence must not cost the others
    write(ctx, section, table.move(statements, 1, #statements // 2, 1, {}))
    write(ctx, section, table.move(statements, #statements // 2 + 1, #statements, 1, {}), ending)
  else
    print("Left out of " .. section.title .. ": " .. tostring(problem))
  end
end

return function(ctx, findings)
  -- A model's report that rests on no page is its own say-so.
  local grounded = findings.supplied
  for _, source in ipairs(findings.sources) do grounded = grounded or source.path or source.supplied end
  if not grounded then return end
  local all = sections(ctx:statements(), findings.title)
  local subject = subject_of(findings.title or "")
  if subject == "" then subject = findings.question or "" end
  for _, section in ipairs(all) do name(ctx, section, subject) end
  for _, section in ipairs(all) do
    for first = 1, #section, MAX_STATEMENTS do
      local last = math.min(first + MAX_STATEMENTS - 1, #section)
      local ending = last == #section and links(ctx, section, all) or nil
      write(ctx, section, table.move(section, first, last, 1, {}), ending)
    end
  end
end
