-- Turns one sentence into facts. The model labels and rewords it; code checks the wording, and
-- falls back on the speaker's own.
local dates = require("ghost.dates")
local prose = require("prose")
local questions = require("questions")
local words = require("words")

local facts = {}

local FAITHFUL = 0.75 -- the share of a rewording's words that its source must have
local CONTEXT_BYTES = 200

local refers_back = words.any("he|she|his|her|him|they|their|them|it|its|there")
local first_person = words.any("i|my|me|mine|we|our|us")
facts.corrects = words.any("actually|sorry|correction|i meant|no longer|anymore|any more|instead"
  .. "|now|moved|switched|changed|quit|stopped|scratch that|make that|wait|afinal|agora|já não|mudei"
  .. "|ahora|ya no|mudé|jetzt|nicht mehr|umgezogen|doch|maintenant|en fait|déménagé")

--- The earlier words that a sentence may need, if any.
local function context_of(sentence)
  local text, before = sentence.text, sentence.before
  local leans = refers_back(text) or facts.corrects(text) or not words.is_english(text)
  if sentence.asked and (#text < 30 or not first_person(text) and not leans) then
    return sentence.asked
  end
  if leans and before and not before.unreal then
    -- After "Bo is my uncle. He is 80.", the next "he" is still Bo.
    local named = before.facts and before.facts[1]
    return named and { speaker = before.speaker, text = named.plain, of = named.evidence } or before
  end
end

local function is_faithful(text, sentence, context)
  local source = sentence.text .. " " .. (context and context.text or "")
  return words.coverage(text, source, sentence.speaker) >= FAITHFUL
    and words.shared(text, sentence.text, sentence.speaker) > 0
    and not words.invents(text, source .. " " .. sentence.speaker, "use")
    and not (words.negation(text) and not words.negation(source))
    and words.is_english(text) == words.is_english(sentence.text)
    or false
end

--- Whether a negation was lost: the word after it is kept, and nothing negates that.
local function drops_negation(text, said)
  if words.negation(text) then return false end
  for clause in said:gmatch("[^,;]+") do
    local lower = words.split(clause)
    for index, word in ipairs(lower) do
      if words.negation(word) then
        local rest = table.concat(lower, " ", index + 1, math.min(index + 3, #lower))
        if words.coverage(rest, text) > 0.5 then return true end
      end
    end
  end
  return false
end

--- A sentence in its speaker's own words.
function facts.quoted(sentence, kind)
  local text = dates.annotate(sentence.text, sentence.message.created_at)
  if kind == "rule" or kind == "persona" then return text end
  return ('%s: "%s"'):format(sentence.speaker, text)
end

local function dated(text, sentence, alone)
  local time = sentence.message.created_at
  local said = dates.find(sentence.text, time)
  text = text:gsub("%s+", " "):gsub("^ ", ""):gsub(" $", "")
  if alone and #said == 1 and #dates.find(text, time) == 0 and #sentence.text < 2 * #text then
    return ("%s (%s)."):format(text:gsub("%.$", ""), said[1].date)
  end
  return dates.annotate(text, time)
end

--- Sets `sentence.kind` and `sentence.facts`: each `{ kind, about, text, evidence, sentence }`.
function facts.read(ctx, sentence)
  sentence.kind, sentence.facts = "chat", {}
  if sentence.unreal then return end
  local context = context_of(sentence)
  local prompt = sentence.speaker .. ": " .. sentence.text
  if context then
    prompt = ("(%s: %s)\n%s"):format(context.speaker, words.head(context.text, CONTEXT_BYTES), prompt)
  end
  local answer = questions.sort(ctx, prompt)
  local kind = answer.kind
  sentence.kind = kind
  if kind == "chat" or kind == "task" or kind == "open" then return end

  local texts = {}
  for _, text in ipairs(answer.facts or {}) do
    if is_faithful(text, sentence, context) and not drops_negation(text, sentence.text) then
      texts[#texts + 1] = text
    end
  end
  local about = answer.about
  local source = sentence.text .. " " .. (context and context.text or "")
  if about and (words.coverage(about, source) < 1 or words.invents(about, source)) then about = nil end
  local function add(text, plain)
    local evidence = { sentence.text }
    if context and words.shared(plain, source) > words.shared(plain, sentence.text) then
      local quotes = context.of or { context.text }
      table.move(quotes, 1, math.min(#quotes, 3), 2, evidence)
    end
    table.insert(sentence.facts, {
      kind = kind, about = about, text = text, plain = plain, evidence = evidence, sentence = sentence,
    })
  end
  for _, text in ipairs(texts) do add(dated(text, sentence, #texts == 1), text) end
  if #texts == 0 and not prose.is_question(sentence.text) then
    add(facts.quoted(sentence, kind), sentence.text)
  end
end

return facts
