-- Finds two notes on one subject. Each merge is a child run that is held, to be decided by itself.
--   { cron = "0 5 * * SUN", run = "gardener" }
local head = require("ghost.text").head

local NOTES = 50 -- that one run looks at; it remembers which
local NEIGHBOURS = 2 -- that each is compared with
local PROPOSALS = 10
local SAMPLE_BYTES = 400
local SURE = 0.8

local SYSTEM = [[
You tidy a person's notes. Say whether two notes are about the very same person or thing.
Answer "same" if they are, under a nickname, a short form or another spelling.
Answer "different" if they are about two people or things, even related ones or ones that share a name.]]

local EXAMPLES = {
  "A: Liz\nLiz is my landlady. She has two cats.\n\nB: Elizabeth Marsh\nElizabeth is my landlady. Rent is due on the 3rd.",
  "same",
  "A: Tom Ash\nTom is my dentist.\n\nB: Tom Weller\nTom is my cousin in Cork.",
  "different",
  "A: Violin\nBought in 2019. Needs new strings.\n\nB: Violin teacher\nLessons are on Mondays.",
  "different",
  "A: NYC\nI lived in New York for two years.\n\nB: New York City\nThe subway runs all night.",
  "same",
}

local function sample(note) return note.title .. "\n" .. head(note.body, SAMPLE_BYTES) end

--- Only a person can be the same as a person.
local function may_be_one(a, b)
  local function kind(note) return note.archetype ~= "topic" and note.archetype or nil end
  return not (kind(a) and kind(b)) or (kind(a) == "person") == (kind(b) == "person")
end

--- The closest other notes, among those that are `listed`.
---@param ctx ghost.Context
local function neighbours(ctx, note, listed)
  local found = {}
  for _, hit in ipairs(ctx:search(sample(note), { categories = { "notes" }, limit = 8 })) do
    local other = hit.path ~= note.path and listed[hit.path]
    if other and may_be_one(note, other) and #found < NEIGHBOURS then
      found[#found + 1] = ctx:note(hit.path)
    end
  end
  return found
end

--- Asks about each pair once, so that a rejected merge is not proposed again.
---@param ctx ghost.Context
local function is_new_twin(ctx, a, b)
  local key = a.path < b.path and a.path .. " + " .. b.path or b.path .. " + " .. a.path
  if ctx:get(key) then return false end
  ctx:set(key, "asked")
  local answer = ctx:choose({
    system = SYSTEM,
    examples = EXAMPLES,
    prompt = ("A: %s\n\nB: %s"):format(sample(a), sample(b)),
    choices = { "same", "different" },
  })
  return answer.probabilities.same >= SURE
end

---@param ctx ghost.Context
local function survey(ctx)
  local listed, unseen, proposed, merging = {}, {}, {}, {}
  for _, note in ipairs(ctx:notes({ limit = 1000 })) do
    -- Other Markdown files, such as a digest or a template, have no one subject.
    if note.archetype or note.path:find("^notes/") then
      listed[note.path] = note
      if #unseen < NOTES and not ctx:get(note.path) then unseen[#unseen + 1] = note.path end
    end
  end
  for number, path in ipairs(unseen) do
    if #proposed == PROPOSALS then break end
    ctx:progress(number - 1, #unseen)
    local note = ctx:note(path)
    -- A note is in one proposal at a time, as approving one would outdate the other.
    for _, other in ipairs(note and not merging[path] and neighbours(ctx, note, listed) or {}) do
      if not merging[other.path] and is_new_twin(ctx, note, other) then
        local from, into = note, other -- the fuller name stays
        if #from.title > #into.title then from, into = into, from end
        ctx:spawn_agent(ctx.agent_slug, { merge = from.path, into = into.path })
        proposed[#proposed + 1] = ("%s into %s"):format(from.title, into.title)
        merging[path], merging[other.path] = true, true
        break
      end
    end
    if not merging[path] then ctx:set(path, "seen") end
  end
  if #proposed == 0 then return "No two notes seem to have one subject." end
  local text = "Merges to review: " .. head(table.concat(proposed, "; "), 3000) .. "."
  ctx:call_tool("notify", { text = text })
  return text
end

---@type ghost.Agent
return {
  name = "gardener",
  description = "Finds two notes on one subject, and proposes to merge them.",
  skip_reviews = "runs",

  run = function(ctx, args)
    if not args.merge then return survey(ctx) end
    ctx:hold()
    local merge = { action = "merge", title = args.merge, into = args.into }
    -- A note that cannot be merged is no failure for the operator to retry.
    return select(2, pcall(ctx.call_tool, ctx, "note_manage", merge))
  end,
}
