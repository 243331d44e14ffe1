-- The diary entry: checked topics, with decisions and open questions in the speakers' words.
local dates = require("ghost.dates")
local facts = require("facts")
local prose = require("prose")
local questions = require("questions")
local words = require("words")

local diary = {}

local DIGEST_BYTES = 800
local LINE_BYTES = 200
local MAX_QUOTED = 4 -- so few sentences are their own best summary
local MAX_ITEMS = 12
local FAITHFUL = 0.66 -- the share of a topic's words that the chat must have

--- The sentences that matter, thinned evenly until they fit.
local function digest(sentences)
  for step = 1, #sentences do
    local lines = {}
    for index = 1, #sentences, step do
      local sentence = sentences[index]
      lines[#lines + 1] = words.head(sentence.text, LINE_BYTES)
    end
    local text = table.concat(lines, " ")
    if #text <= DIGEST_BYTES or #lines == 1 then return text end
  end
end

--- The first sentences as they were said, a line for each turn to speak.
local function quoted(sentences)
  local turns = {}
  for index = 1, math.min(#sentences, MAX_QUOTED) do
    local sentence, turn = sentences[index], turns[#turns]
    local text = dates.annotate(sentence.text, sentence.message.created_at)
    if turn and turn.speaker == sentence.speaker then
      turn.text = turn.text .. (turn.last.index == sentence.index and " " or " … ") .. text
      turn.last = sentence
    else
      turns[#turns + 1] = { speaker = sentence.speaker, text = text, last = sentence }
    end
  end
  for index, turn in ipairs(turns) do
    turns[index] = ('%s: "%s"'):format(turn.speaker, turn.text)
  end
  return table.concat(turns, "\n")
end

--- Topics, not a story: asked for a sentence, a small model makes up how things are related.
local function summary(ctx, sentences)
  local topics = {}
  if #sentences > MAX_QUOTED then
    local chat = digest(sentences)
    for _, topic in ipairs(questions.topics(ctx, chat).topics) do
      if words.coverage(topic, chat) >= FAITHFUL and not words.invents(topic, chat) then
        topics[#topics + 1] = topic:gsub("%s+", " "):gsub("[ .]+$", "")
      end
    end
  end
  if #topics < 2 then return quoted(sentences) end
  local text = "Discussed: " .. table.concat(topics, "; ") .. "."
  return dates.annotate(text, sentences[1].message.created_at)
end

--- Writes the entry, unless the chat was small talk. Returns whether it did.
function diary.write(ctx, said, messages)
  local last_reply = 0
  for index, message in ipairs(messages) do
    if message.role == "assistant" then last_reply = index end
  end
  local weighty, decisions, open = {}, {}, {}
  local function add(list, item)
    if #list < MAX_ITEMS then list[#list + 1] = item end
  end
  for _, sentence in ipairs(said) do
    local stands = sentence.kind == "task" or sentence.kind == "open"
    for _, fact in ipairs(sentence.facts) do
      stands = stands or not fact.gone
      if fact.kind == "plan" and not fact.gone then add(decisions, fact.text) end
    end
    if stands then weighty[#weighty + 1] = sentence end
    local unanswered = sentence.kind == "task" and prose.is_question(sentence.text)
      and sentence.index == #messages and last_reply > 0
    if sentence.kind == "open" or unanswered then add(open, facts.quoted(sentence)) end
  end
  if #weighty == 0 then return false end
  ctx:call_tool("diary_append", {
    summary = summary(ctx, weighty),
    decisions = decisions[1] and decisions,
    open_questions = open[1] and open,
  })
  return true
end

return diary
