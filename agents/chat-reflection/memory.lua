-- Decides where each fact belongs, weighs it against what is known there, and writes it.
local cues = require("cues")
local facts = require("facts")
local prose = require("prose")
local revision = require("revision")
local words = require("words")

local memory = {}

local MAX_COMPARISONS = 3 -- model calls for one fact
local FILES = { self = "OPERATOR.md", rule = "BOOT.md", persona = "SOUL.md" }
local ARCHETYPES = { self = "person", person = "person", project = "project", plan = "decision" }
local TAGS = {
  family = words.any("sister|brother|mother|mum|mom|father|dad|wife|husband|partner|son|daughter"
    .. "|aunt|uncle|cousin|niece|nephew|grandmother|grandma|grandfather|grandpa"),
  work = words.any("boss|manager|colleague|coworker|client|team|job|business|office|company"),
  friends = words.any("friend|neighbour|neighbor|flatmate|roommate"),
  pets = words.any("dog|cat|puppy|kitten|horse|parrot|rabbit"),
  health = words.any("allergic|allergy|doctor|dentist|surgery|diabetic|diabetes|asthma"),
}
local reports_talk = words.any("mentions|mentioned|agrees|says|asks")

local function unlinked(text)
  return (text:gsub("%[%[[^%]|]*|([^%]]*)%]%]", "%1"):gsub("%[%[([^%]]*)%]%]", "%1"))
end

--- The statements of a file, which need not exist, and of the notes that it goes on in.
local function statements(ctx, path, found, seen)
  found, seen = found or {}, seen or {}
  if seen[path] then return found end
  seen[path] = true
  local exists, text = pcall(ctx.call_tool, ctx, "file_read", { path = path })
  local more = exists and (text:match("\ncontinued:(.-)\n[%w-]") or text:match("\n%- Continued in (%b[])"))
  text = exists and text:gsub("\r", ""):gsub("^%-%-%-\n.-\n%-%-%-\n", ""):gsub("<!%-%-.-%-%->", "")
  for line in (text or ""):gmatch("[^\n]+") do
    local item = line:gsub("^#.*", ""):gsub("^%- Continued in %b[].*", ""):gsub("^%s*[-*+] ", "")
    for _, sentence in ipairs(prose.split(item)) do
      found[#found + 1] = { text = unlinked(sentence), stored = sentence }
    end
  end
  for name in (more or ""):gmatch("%[%[([^%]|]*)") do
    statements(ctx, (path:match("^[Nn]otes/") or "notes/") .. name .. ".md", found, seen)
  end
  return found
end

local function search(ctx, query)
  local found = {}
  local text = ctx:call_tool("knowledge_search", { query = query, categories = { "notes" } })
  for title, path in ("\n" .. text):gmatch("\n## ([^\n]-) %(([Nn]otes/[^\n]-%.md)%)%f[\n\0]") do
    found[#found + 1] = { title = title, path = path }
  end
  return found
end

local function key(title) return table.concat(words.split(title), " ") end

local Memory = {}
Memory.__index = Memory

--- `names` are the speakers', which say nothing of what a statement is about.
function memory.open(ctx, names)
  -- `identity` has the paths of the identity files that were read, and of the notes they go on in.
  return setmetatable({ ctx = ctx, names = names, places = {}, pending = {}, identity = {} }, Memory)
end

function Memory:file(path)
  self.places[path] = self.places[path]
    or { file = path, known = statements(self.ctx, path, {}, self.identity) }
  return self.places[path]
end

--- The note on `name`: one of that title, else the only one with a fuller form of the name.
function Memory:note(name, archetype)
  local id = "note " .. key(name)
  if self.places[id] then return self.places[id] end
  local exact, fuller = nil, {}
  local notes = search(self.ctx, name)
  for _, place in pairs(self.places) do
    if place.title and not place.path then notes[#notes + 1] = place end
  end
  for _, note in ipairs(notes) do
    if key(note.title) == key(name) then exact = note end
    local first, surname = note.title:match("^(%S+) (%S+)$")
    if archetype == "person" and first == name and words.is_capitalised(surname) then
      fuller[#fuller + 1] = note
    end
  end
  local note = exact or #fuller == 1 and fuller[1] or { title = name:gsub("^%l", string.upper) }
  note = self.places["note " .. key(note.title)] or note
  note.known = note.known or note.path and statements(self.ctx, note.path) or {}
  note.archetype = note.archetype or archetype
  self.places[id], self.places["note " .. key(note.title)] = note, note
  return note
end

function Memory:place_of(fact)
  local sentence, kind, about = fact.sentence, fact.kind, fact.about
  if reports_talk(fact.text:match("^%S* ?%S*")) then return nil end -- that is the diary's business
  local own = fact.text:sub(1, #sentence.speaker + 1) == sentence.speaker .. " "
  if about and own and words.shared(about, fact.text) == 0 and not cues.someone(fact.text) then
    about = nil
  end
  if about and key(about) == key(sentence.speaker) then about = nil end
  if not sentence.message.operator then
    -- A guest's "sister" or "studio" is not the operator's, so only a name gets a note of its own.
    local named = about and not own and words.is_capitalised(about)
      and (kind == "person" or kind == "project")
    if named then return self:note(about, ARCHETYPES[kind]) end
    return sentence.message.name and self:note(sentence.speaker, "person")
  end
  if FILES[kind] then return self:file(FILES[kind]) end
  return about and self:note(about, ARCHETYPES[kind]) or self:file(FILES.self)
end

--- The known statements that `fact` might change or repeat, likeliest first.
function Memory:rivals(fact, home)
  local places, listed, found = { home }, { [home] = true }, {}
  local function include(place)
    if place and not listed[place] then places[#places + 1], listed[place] = place, true end
  end
  local sentence = fact.sentence
  local corrects = cues.corrects(sentence.text)
  if corrects then -- the old fact may have been filed elsewhere
    for _, earlier in ipairs(self.pending) do
      if earlier.sentence.speaker == sentence.speaker then include(earlier.place) end
    end
    if sentence.message.operator then
      for _, kind in ipairs({ "self", "rule", "persona" }) do include(self:file(FILES[kind])) end
      for _, hit in ipairs(search(self.ctx, fact.plain)) do
        if not self.identity[hit.path] then include(self:note(hit.title)) end
      end
    end
  end
  for _, place in ipairs(places) do
    local aside = self.names .. " " .. (home.archetype == "person" and home.title or "")
    -- What is said of one person changes nothing about another.
    local other = place ~= home and (place.archetype == "person" or home.archetype == "person")
    for _, old in ipairs(other and {} or place.known) do
      local score = revision.closeness(old.text, fact, aside)
      if corrects and old.sentence and old.sentence == sentence.before then score = score + 0.3 end
      local needed = corrects and place == home and 0.2 or 0.5
      if score >= needed and old.sentence ~= sentence and not old.gone then
        found[#found + 1] = { old = old, place = place, score = score + #found * 1e-6 }
      end
    end
  end
  table.sort(found, function(a, b) return a.score > b.score end)
  return table.move(found, 1, MAX_COMPARISONS, 1, {})
end

--- Takes in a fact, unless it is known. Nothing is written until `save`.
function Memory:add(fact)
  local place = self:place_of(fact)
  if not place then return end
  for _, rival in ipairs(self:rivals(fact, place)) do
    local old = rival.old
    local verdict = revision.verdict(self.ctx, old.text, fact, self.names)
    if verdict == "repeats" then
      fact.gone = true
      return
    elseif verdict == "changes" then
      old.gone, fact.replaces = true, old.stored or old.replaces
      if fact.replaces then place = rival.place end
      break
    end
  end
  fact.place = place
  table.insert(place.known, fact)
  table.insert(self.pending, fact)
end

--- `text` with a link on the first mention of each other note, and of the operator.
function Memory:linked(text, fact)
  local targets = {}
  for _, hit in ipairs(search(self.ctx, fact.plain)) do targets[hit.title] = hit.title end
  for _, other in ipairs(self.pending) do
    if other.place.title and not other.gone then targets[other.place.title] = other.place.title end
  end
  local message = fact.sentence.message
  if message.operator then targets[fact.sentence.speaker] = "OPERATOR" end
  targets[fact.place.title] = nil
  local names = {}
  for name in pairs(targets) do names[#names + 1] = name end
  table.sort(names, function(a, b) return #a > #b or #a == #b and a < b end)
  for _, name in ipairs(names) do
    local first, last = text:find(name, 1, true)
    local around = first and text:sub(first - 1, first - 1) .. text:sub(last + 1, last + 1)
    local in_link = first and text:find("^[^%[]*%]%]", last)
    if first and not (around:find("[%w\xC3]") or in_link or name:find("[|#^%[%]]")) then
      local link = targets[name] == name and name or targets[name] .. "|" .. name
      text = ("%s[[%s]]%s"):format(text:sub(1, first - 1), link, text:sub(last + 1))
    end
  end
  return text
end

function Memory:write(fact, text, evidence)
  local ctx, place = self.ctx, fact.place
  if place.file then
    return pcall(ctx.call_tool, ctx, "identity_update", {
      file = place.file, text = text, evidence = evidence, replaces = fact.replaces,
    })
  end
  local tags = { not place.path and "chat" or nil }
  for _, tag in ipairs({ "family", "friends", "health", "pets", "work" }) do
    if TAGS[tag](text) then tags[#tags + 1] = tag end
  end
  return pcall(ctx.call_tool, ctx, "note_write", {
    action = "append",
    title = place.title,
    body = "- " .. self:linked(text, fact),
    archetype = place.archetype,
    tags = tags[1] and tags,
    evidence = evidence,
    replaces = fact.replaces,
  })
end

--- Writes the facts that still stand. One that a tool refuses is left out, and the run goes on.
function Memory:save()
  for _, fact in ipairs(self.pending) do
    if not fact.gone then
      local sentence = fact.sentence
      local saved, problem = self:write(fact, fact.text, fact.evidence)
      -- A fact that a later chat has overtaken must not come back in other words.
      if not saved and #sentence.facts == 1 and not problem:find(" later") then
        saved, problem = self:write(fact, facts.quoted(sentence, fact.kind), { sentence.text })
      end
      if not saved then print("Left out: " .. problem:match("[^\n]*")) end
    end
  end
end

return memory
