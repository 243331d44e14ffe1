-- Notes for a small model. It rates each passage, and the script copies the best into one note,
-- under the document's title and headings. So the model words nothing but the tags.
local head = require("ghost.text").head

local SHARE = 1 / 3 -- of a part's passages, at most
local FEW = 5 -- this many may be kept whatever their share
local MIN_CHANCE = 0.5
local MIN_BYTES, MAX_BYTES = 30, 600 -- of a passage worth rating
local SHOWN_BYTES = 200 -- of each: the model's time goes into reading
-- Authors sum up in their opening and under these headings, and the model underrates long sentences.
local OPENING, SUMMARY_BONUS = 6, 0.4
local SUMMARIES = { "^abstract", "^summary", "^conclu", "^discussion" }
local NOT_CONTENT = { "^acknowledg", "^affiliation", "^keywords" }

-- Asked to pick among numbered passages, a small model fills its quota with whatever is there.
local RATE = {
  system = "Would this sentence from a document make a good note, read alone?\n"
    .. "keep: it states a fact, a finding or a definition, and names what it is about\n"
    .. "skip: it needs the text around it, speaks of the text itself, or is an example, chatter or an order",
  examples = {
    "A crowded hive splits, and half of it leaves with the queen.", "keep",
    "First, let's look at what a swarm can do!", "skip",
    "Second, the frames are cheaper as well, as mentioned earlier.", "skip",
    "We found that coated bars rust 40% more slowly than bare ones.", "keep",
    "Section 3 reviews the theory and gives an illustration.", "skip",
    "Corrosion is the loss of metal by oxidation.", "keep",
    "For that kind of job you want the other one, just like in the cases so far.", "skip",
    "Arup was founded in London in 1946.", "keep",
    "Overall, there are many such details that matter.", "skip",
    "Here we use the data from above and get the same result.", "skip",
    "The `sort` command orders lines by the rules of the locale.", "keep",
    "For example, suppose that we have two hives.", "skip",
  },
  choices = { "keep", "skip" },
}

local FILE = {
  system = "Give the kind of this text's subject, and one or two tags, the broad field first.",
  examples = {
    "Why do bees swarm?\nA crowded hive splits, and half leaves with the queen.",
    '{"kind":"concept","tags":["biology","bees"]}',
    "Arup\nArup was founded in London in 1946.",
    '{"kind":"organization","tags":["engineering"]}',
  },
  max_tokens = 80,
  schema = {
    type = "object",
    required = { "kind", "tags" },
    properties = {
      kind = {
        type = "string",
        enum = { "person", "concept", "event", "place", "project", "organization", "procedure",
          "media", "topic" },
      },
      tags = { type = "array", minItems = 1, maxItems = 2, items = { type = "string", maxLength = 24 } },
    },
  },
}

local function opens(text, patterns)
  for _, pattern in ipairs(patterns) do
    if text:lower():find(pattern) then return true end
  end
  return false
end

--- The passages that could stand in a note. Captions and lists have no sentences, and are all offered.
local function offered(passages)
  local whole, others = {}, {}
  for _, passage in ipairs(passages) do
    local text = passage.text
    -- Code or a formula that nothing marks as such has lost its layout.
    local is_garbled = text:gsub("`.-`", ""):gsub("%$.-%$", ""):find("[={<|]")
    local is_aside = opens(passage.heading, NOT_CONTENT) or opens(text, NOT_CONTENT)
    if #text >= MIN_BYTES and #text <= MAX_BYTES and not (is_garbled or is_aside) then
      table.insert(passage.stands_alone and whole or others, passage)
    end
  end
  return whole[1] and whole or others
end

--- The passages that the model is surest of, in the document's order.
local function best(ctx, passages, is_first)
  local ranked = {}
  for index, passage in ipairs(passages) do
    RATE.prompt = head(passage.text, SHOWN_BYTES)
    local sums_up = is_first and index <= OPENING or opens(passage.heading, SUMMARIES)
    passage.chance = ctx:choose(RATE).probabilities.keep + (sums_up and SUMMARY_BONUS or 0)
    passage.index = index
    ranked[#ranked + 1] = passage.chance >= MIN_CHANCE and passage or nil
    ctx:progress(index, #passages)
  end
  table.sort(ranked, function(a, b) return a.chance > b.chance or a.chance == b.chance and a.index < b.index end)
  local kept = table.move(ranked, 1, math.max(math.ceil(#passages * SHARE), FEW), 1, {})
  table.sort(kept, function(a, b) return a.index < b.index end)
  return kept
end

local function is_new(ctx, part)
  return not ctx:statements({ about = part.title, limit = 1 })[1]
end

local function write(ctx, part, passages)
  local note = { action = "append", title = part.title, evidence = {} }
  local key = "last heading of " .. part.path
  local heading, lines = ctx:get(key), {}
  if is_new(ctx, part) then
    FILE.prompt = head(part.title .. "\n" .. passages[1].text, 350)
    part.filed = part.filed or ctx:ask(FILE)
    note.archetype, note.tags, heading = part.filed.kind, part.filed.tags, nil
  end
  for _, passage in ipairs(passages) do
    if passage.heading ~= heading and part.title:sub(1, #passage.heading) ~= passage.heading then
      heading = passage.heading
      lines[#lines + 1] = ("\n## %s\n"):format(heading:gsub("[][<>#]", ""))
      table.insert(note.evidence, heading)
    end
    lines[#lines + 1] = "- " .. passage.markdown
    table.move(passage.sentences, 1, #passage.sentences, #note.evidence + 1, note.evidence)
  end
  note.body = table.concat(lines, "\n")
  local saved, problem = pcall(ctx.call_tool, ctx, "note_write", note)
  if saved then
    if heading then ctx:set(key, heading) end
  elseif #passages > 1 then -- one refused passage must not cost the others
    write(ctx, part, table.move(passages, 1, #passages // 2, 1, {}))
    write(ctx, part, table.move(passages, #passages // 2 + 1, #passages, 1, {}))
  else
    print("Left out: " .. tostring(problem))
  end
end

return function(ctx, part)
  local kept = best(ctx, offered(part.passages), is_new(ctx, part))
  if kept[1] then write(ctx, part, kept) end
end
